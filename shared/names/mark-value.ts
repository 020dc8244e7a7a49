import { type Mode, parseMode } from './modes.js';
import { parseRemedy, type Remedy } from './remedies.js';

/** What a mark's value asks for. What it leaves out comes from the configuration. */
export interface MarkValue {
  mode?: Mode;
  remedy?: Remedy;
}

/** Reads `drain`, `reboot` or `drain-reboot`. Any other value asks for nothing, even if one of its parts is known. */
export function parseMarkValue(value = ''): MarkValue {
  const parts = value.split('-');
  const [mode] = parts.flatMap((part) => parseMode(part) ?? []);
  const [remedy] = parts.flatMap((part) => parseRemedy(part) ?? []);
  return [mode, remedy].filter(Boolean).length === parts.length ? { mode, remedy } : {};
}

export const formatMarkValue = ({ mode, remedy }: MarkValue): string => [mode, remedy].filter(Boolean).join('-');
