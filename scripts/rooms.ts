// Refuses an import cycle between the folders of shared/. Biome sees only cycles between files.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

const RELATIVE_IMPORT = /(?:from |import |import\()'(\.[^']+)'/g;

const roomOf = (file: string): string => file.split(sep)[0] ?? file;

/** For each room, the rooms that it imports, each with one import as evidence. */
const uses = new Map<string, Map<string, string>>();
for (const file of readdirSync('shared', { recursive: true, encoding: 'utf8' })) {
  if (!file.endsWith('.ts')) continue;
  const used = uses.get(roomOf(file)) ?? new Map<string, string>();
  uses.set(roomOf(file), used);
  for (const [, path = ''] of readFileSync(join('shared', file), 'utf8').matchAll(RELATIVE_IMPORT)) {
    const room = roomOf(join(dirname(file), path));
    if (room !== roomOf(file)) used.set(room, `shared/${file} imports ${path}`);
  }
}

const cleared = new Set<string>();

function visit(room: string, trail: { room: string; evidence: string }[]): void {
  const start = trail.findIndex((step) => step.room === room);
  if (start >= 0) {
    const cycle = trail.slice(start).map(({ evidence }) => `  ${evidence}`);
    console.error(['The folders of shared/ import each other in a cycle:', ...cycle].join('\n'));
    process.exit(1);
  }
  if (cleared.has(room)) return;
  for (const [next, evidence] of uses.get(room) ?? []) visit(next, [...trail, { room, evidence }]);
  cleared.add(room);
}

for (const room of uses.keys()) visit(room, []);
