import type { $ZodType } from 'zod/v4/core';
import type { Config } from '../config/schema.js';
import type { Report } from '../state/reports.js';

/** A report and the machine that it is about. At least one of `instanceId` and `node` is set. */
export interface AddressedReport extends Report {
  instanceId?: string;
  node?: string;
}

/** What one event means. `ignored` says why there is no report. */
export interface Reading {
  reports: AddressedReport[];
  ignored: string | null;
}

/** What the reader of one kind of event works with. */
export interface Envelope {
  source: string;
  detailType: string;
  time: number;
  region?: string;
  resources: string[];
  /** Throws an InputError with the place and the cause. */
  detail<Detail>(schema: $ZodType<Detail>): Detail;
  refuse(key: string, message: string): never;
}

export type Reader = (event: Envelope, config: Config) => Reading;

export const ignore = (why: string): Reading => ({ reports: [], ignored: why });

export const reported = (...reports: AddressedReport[]): Reading => ({ reports, ignored: null });

/** The id in a bare instance id or an instance's ARN. */
export const instanceIdIn = (text: string | null | undefined): string | undefined =>
  /^(?:arn:[^:]+:ec2:[^:]*:[^:]*:instance\/)?(i-[0-9a-z]{1,32})$/.exec(text?.trim() ?? '')?.[1];

export const instanceIdsIn = (texts: readonly (string | null | undefined)[]): string[] => [
  ...new Set(texts.flatMap((text) => instanceIdIn(text) ?? [])),
];
