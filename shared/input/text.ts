import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { InputError, messageOf } from '../basics/errors.js';
import { formatBytes } from './limits.js';

export const displayName = (file: string): string => (file === '-' ? 'stdin' : file);

function readChunk(descriptor: number): Buffer {
  const chunk = Buffer.allocUnsafe(64 * 1024);
  for (;;) {
    try {
      return chunk.subarray(0, readSync(descriptor, chunk));
    } catch (error) {
      // A pipe can be non-blocking while kubectl has yet to write to it.
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  }
}

function readBytes(file: string, maxBytes: number): Buffer {
  const descriptor = file === '-' ? 0 : openSync(file, 'r');
  const tooLarge = new Error(`larger than the limit of ${formatBytes(maxBytes)}`);
  try {
    if (fstatSync(descriptor).size > maxBytes) throw tooLarge;
    const parts: Buffer[] = [];
    let size = 0;
    for (let part = readChunk(descriptor); part.length > 0; part = readChunk(descriptor)) {
      size += part.length;
      if (size > maxBytes) throw tooLarge;
      parts.push(part);
    }
    return Buffer.concat(parts);
  } finally {
    if (descriptor !== 0) closeSync(descriptor);
  }
}

/** JSON and YAML start with an ASCII character, so UTF-16 shows in the first two bytes even with no BOM. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || first === 0 ? 'utf-16be' : 'utf-8';
}

const CAUSES: Record<string, string> = {
  ENOENT: 'no such file',
  EISDIR: 'is a folder, not a file',
  EACCES: 'permission denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'is not UTF-8 or UTF-16 text; save it as UTF-8',
};

/** Reads a file, or stdin for `-`, in whichever Unicode encoding it was saved. */
export function readText(file: string, maxBytes: number): string {
  try {
    const bytes = readBytes(file, maxBytes);
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new InputError(`${displayName(file)}: ${cause}`, { cause: error });
  }
}
