// The ways in which a requester can be refused a node, in the words that its pods are told.
import { count } from '../../../shared/basics/text.js';
import type { Pool } from '../../../shared/config/schema.js';
import type { Group } from '../../../shared/machines/group.js';
import type { Requester } from '../demand/requesters.js';
import type { Finding } from '../model/reasons.js';

export const noGroup = ({ name }: Pool): Finding => ({
  reason: 'NoGroup',
  message: `No group matches pool ${name} yet.`,
});

export const neverFits = ({ name }: Pool, cause: string): Finding => ({
  reason: 'NeverFits',
  message: `No node is launched in pool ${name} for this pod: ${cause}.`,
});

export const awaitingSize = ({ name }: Pool): Finding => ({
  reason: 'AwaitingNode',
  message: `A new node of pool ${name} has yet to show its size and devices.`,
});

export const queued = ({ name }: Pool): Finding => ({
  reason: 'Queued',
  message: `An earlier or more urgent workload gets its nodes of pool ${name} first, unless it has waited for an hour.`,
});

export const backingOff = ({ name }: Pool, { title }: Requester): Finding => ({
  reason: 'CannotLaunch',
  message: `Pool ${name} could launch only some of the nodes for ${title}; it tries again after a pause.`,
});

export const atPoolMaximum = ({ name, onDemand }: Pool): Finding => ({
  reason: 'AtMaximum',
  message: `Pool ${name} has no room within its maximum of ${onDemand?.max}. Wait, or raise onDemand.max and the group's own maximum.`,
});

export const atGroupMaximum = ({ id, name, max }: Group): Finding => ({
  reason: 'AtMaximum',
  groupId: id,
  message: `Group ${name} has no room within its own maximum of ${max}. Wait, or raise that maximum.`,
});

export const atNamespaceLimit = ({ name, claims }: Pool): Finding => ({
  reason: 'AtClaimLimit',
  message: `Pool ${name} allows a namespace ${count(claims?.maxPerNamespace ?? 0, 'node')}. Wait until another of its claims frees some.`,
});

export const atClaimLimit = ({ title, max }: Requester): Finding => ({
  reason: 'AtClaimLimit',
  message: `The ${title} has its maximum of ${count(max, 'node')}. Wait, or raise spec.max.`,
});
