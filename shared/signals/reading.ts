import * as z from 'zod/mini';
import type { $ZodType } from 'zod/v4/core';
import type { InputError } from '../basics/errors.js';
import { MINUTE, wholeSecond } from '../basics/time.js';
import type { Config } from '../config/schema.js';
import type { GateAnswer } from '../names/gates.js';
import type { Report } from '../state/reports.js';

/** The machine that an event is about. At least one of `instanceId` and `node` is set. */
export interface Address {
  instanceId?: string;
  /** Its name. An alert may give one of its addresses instead. */
  node?: string;
}

export type AddressedReport = Address & Report;

/** What a gate's owner says of a node. */
export interface AddressedAnswer extends Address {
  signal: 'gate';
  source: string;
  time: number;
  gate: string;
  state: GateAnswer;
  message?: string;
}

/** Whatever intake notes on a node. */
export type Addressed = AddressedReport | AddressedAnswer;

/** What one event means. `ignored` says why it, or a part of it, gave no report. */
export interface Reading {
  reports: AddressedReport[];
  answer?: AddressedAnswer;
  ignored: string | null;
  /** Some alerts of the message could not be read. The reports of the others still count. */
  malformed?: InputError;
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

export const isoTime = z.iso.datetime({ offset: true, error: 'must be a time such as 2026-01-31T12:00:00Z' });

const CLOCK_SKEW = MINUTE;

/** An event with no time counts from its arrival. So does an event from the future, which nothing could withdraw. */
export const eventTime = (time: string | null | undefined, now: number): number =>
  time && Date.parse(time) < now + CLOCK_SKEW ? Date.parse(time) : wholeSecond(now);

export const isNodeName = (text: string): boolean => /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(text);

/** The id in a bare instance id or an instance's ARN. */
export const instanceIdIn = (text: string | null | undefined): string | undefined =>
  /^(?:arn:[^:]+:ec2:[^:]*:[^:]*:instance\/)?(i-[0-9a-z]{1,32})$/.exec(text?.trim() ?? '')?.[1];

export const instanceIdsIn = (texts: readonly (string | null | undefined)[]): string[] => [
  ...new Set(texts.flatMap((text) => instanceIdIn(text) ?? [])),
];
