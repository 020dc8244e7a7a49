// Refuses an import cycle between any folders below those that are named. Biome sees only cycles between files.
// Each folder counts by itself, without its subfolders, and an import of types counts like any other.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const SOURCE = process.argv.slice(2);
const RELATIVE_IMPORT = /(?:from |import |import\()'(\.[^']+)'/g;

const files = SOURCE.flatMap((root) =>
  readdirSync(root, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(root, name)),
);

/** For each folder, the other folders that it imports, each with one import as an example. */
const imports = new Map<string, Map<string, string>>();
for (const file of files) {
  const folder = dirname(file);
  const imported = imports.get(folder) ?? new Map<string, string>();
  imports.set(folder, imported);
  for (const [, path = ''] of readFileSync(file, 'utf8').matchAll(RELATIVE_IMPORT)) {
    const target = dirname(join(folder, path));
    if (target !== folder) imported.set(target, `${file} imports ${path}`);
  }
}

const checked = new Set<string>();

/** `trail` has the imports that led to this folder. */
function reportCycles(folder: string, trail: { from: string; example: string }[]): void {
  const start = trail.findIndex(({ from }) => from === folder);
  if (start >= 0) {
    const cycle = trail.slice(start).map(({ example }) => `  ${example}`);
    console.error(['Folders import each other in a cycle:', ...cycle].join('\n'));
    process.exitCode = 1;
  } else if (!checked.has(folder)) {
    checked.add(folder);
    for (const [next, example] of imports.get(folder) ?? []) reportCycles(next, [...trail, { from: folder, example }]);
  }
}

for (const folder of imports.keys()) reportCycles(folder, []);
