import { createReadStream, statSync } from 'node:fs';
import { getStreamAsBuffer, MaxBufferError } from 'get-stream';
import { InputError, messageOf } from '../basics/errors.js';
import { formatBytes } from './limits.js';

export const displayName = (file: string): string => (file === '-' ? 'stdin' : file);

function readBytes(file: string, maxBuffer: number): Promise<Buffer> {
  if (file !== '-' && statSync(file).size > maxBuffer) throw new MaxBufferError();
  return getStreamAsBuffer(file === '-' ? process.stdin : createReadStream(file), { maxBuffer });
}

/** YAML's own rule: text starts with an ASCII character, so UTF-16 shows in the first two bytes even with no BOM. */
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
export async function readText(file: string, maxBytes: number): Promise<string> {
  try {
    const bytes = await readBytes(file, maxBytes);
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch (error) {
    const cause =
      error instanceof MaxBufferError
        ? `larger than the limit of ${formatBytes(maxBytes)}`
        : CAUSES[(error as NodeJS.ErrnoException).code ?? ''];
    throw new InputError(`${displayName(file)}: ${cause ?? messageOf(error)}`, { cause: error });
  }
}
