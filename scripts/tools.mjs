// Installs the programs of the test layers, unless they are there. Layers that run on request must be named.
import { spawnSync } from 'node:child_process';
import { findProgram, folderOf, hasLayer, layers } from './layers.mjs';

function run(program, ...args) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  if (spawnSync(program, args, { stdio: 'inherit', env }).status !== 0) process.exit(1);
}

function installFromConda(name, { programs, packages }) {
  const installer = ['micromamba', 'mamba', 'conda'].map(findProgram).find(Boolean);
  if (!installer) {
    console.error(`${name}: install micromamba or conda, to get ${programs.join(', ')}.`);
    process.exit(1);
  }
  console.log(`${name}: installing ${packages.join(' ')}`);
  const options = ['--yes', '--quiet', '--prefix', folderOf(name), '--override-channels', '-c', 'conda-forge'];
  run(installer, 'create', ...options, ...packages);
}

/** conda-forge has no Alertmanager, and Debian's reads its templates from /usr/share, so it cannot go into .tools/. */
function installFromDebian(name, { debianPackage }) {
  if (!findProgram('apt-get') || process.getuid() !== 0)
    return console.log(`${name}: skipped. On Debian or Ubuntu, run: sudo apt-get install ${debianPackage}`);
  console.log(`${name}: installing ${debianPackage}`);
  run('apt-get', 'update', '-qq');
  run('apt-get', 'install', '-qq', '--no-install-recommends', debianPackage);
}

const requested = process.argv.slice(2);
const unknown = requested.find((name) => !Object.hasOwn(layers, name));
if (unknown) {
  console.error(`There is no layer ${unknown}. The layers are ${Object.keys(layers).join(', ')}.`);
  process.exit(2);
}

for (const [name, layer] of Object.entries(layers)) {
  if (layer.onRequest && !requested.includes(name)) continue;
  if (hasLayer(name)) console.log(`${name}: found ${layer.programs.join(', ')}`);
  else if (layer.debianPackage) installFromDebian(name, layer);
  else installFromConda(name, layer);
}
