import * as z from 'zod/mini';
import { DAY } from '../basics/time.js';
import type { NodeEdit, NodeView } from '../kube/node.js';
import { REBOOTS_ANNOTATION } from '../names/keys.js';
import { nodeAnnotation, peek } from './stored.js';

/** When the node came back from each of our reboots in the last day. It outlives the record of each. */
const rebootsAnnotation = nodeAnnotation(REBOOTS_ANNOTATION, z.object({ times: z.array(z.number()) }));

export const recentReboots = (node: NodeView, now: number): number[] =>
  peek(rebootsAnnotation, node)?.times.filter((time) => now - time < DAY) ?? [];

/** The annotations of a NodeEdit that count one more. */
export const countingReboot = (node: NodeView, now: number): NodeEdit['annotations'] =>
  rebootsAnnotation.write(node, { times: [...recentReboots(node, now), now] });
