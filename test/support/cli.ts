import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { readBody } from '../../sandbox/net.js';
import { NO_WASM_OPTIMIZER } from '../node-flags.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(ROOT, 'dist/cli.mjs');

/** Servers on loopback need no public certificates, and reading them would take a quarter of a short command's time. */
export const NO_PUBLIC_CERTIFICATES = { NODE_EXTRA_CA_CERTS: undefined, SSL_CERT_FILE: '/dev/null' };

/** Node's arguments for the built command line. With OpenSSL's certificates, Node does not read those built into it. */
export const CLI_ARGS = ['--use-openssl-ca', CLI];

/** A folder with these files, for the length of one test. Anything but text and bytes is written as JSON. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'node-medic-'));
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content, null, 2));
  }
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Never blocks, because the stand-ins that the program calls live in this process. */
export async function run(program, args, { cwd = ROOT, env = {}, input = '' } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, NO_COLOR: '', FORCE_COLOR: '', ...env } });
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    readBody(child.stdout),
    readBody(child.stderr),
    once(child, 'close'),
  ]);
  return { code, stdout, stderr };
}

/** The output of a program that has to succeed. */
export async function outputOf(program, args, options?) {
  const { code, stdout, stderr } = await run(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited ${code}:\n${stdout}\n${stderr}`);
  return stdout;
}

/** The built command line, in a folder that holds only `files`. */
export async function cli(command, { files, ...options }: any = {}) {
  const args = typeof command === 'string' ? command.split(' ') : command;
  const env = { ...NO_PUBLIC_CERTIFICATES, ...options.env };
  // Any of V8's flags makes Node start more slowly, so only the command that gains from them gets them.
  const flags = env.CDK_VALIDATION === 'true' ? NO_WASM_OPTIMIZER : [];
  const result = await run(process.execPath, [...flags, ...CLI_ARGS, ...args], {
    cwd: folderWith(files),
    ...options,
    env,
  });
  return { ...result, json: args.includes('json') && result.stdout ? JSON.parse(result.stdout) : undefined };
}

const helps = new Map();

/** Several tests read the help of every command, and each reading starts a process. */
export function helpOf(name): Promise<string> {
  if (!helps.has(name))
    helps.set(name, outputOf(process.execPath, [...CLI_ARGS, name, '--help'], { env: NO_PUBLIC_CERTIFICATES }));
  return helps.get(name);
}
