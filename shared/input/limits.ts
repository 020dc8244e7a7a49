const KIB = 1024;
const MIB = 1024 * KIB;

/** Input past these sizes, in bytes, is refused unread. */
export const MAX_BYTES = {
  config: 256 * KIB,
  event: MIB,
  pod: 3 * MIB,
  review: 3 * MIB,
  kubeconfig: 4 * MIB,
  jsonDump: 500 * MIB,
  yaml: 32 * MIB,
} as const;

/** Time and memory follow the number of keys and list items, and a few bytes can hold one. */
export const MAX_ENTRIES = { json: 30_000_000, yaml: 1_500_000 } as const;

/** Entries of one mapping or list, except a Kubernetes list's `items`. Each invalid entry takes time to report. */
export const MAX_WIDTH = 20_000;

export const MAX_NESTING = 100;

export const formatBytes = (bytes: number): string => (bytes >= MIB ? `${bytes / MIB} MiB` : `${bytes / KIB} KiB`);
