import { isObject, sameData } from '../../shared/basics/collections.js';
import type { Config } from '../../shared/config/schema.js';

function differingKeys(a: Record<string, unknown>, b: Record<string, unknown>): string[] {
  return Object.keys({ ...a, ...b }).flatMap((key) => {
    const [left, right] = [a[key], b[key]];
    if (isObject(left) && isObject(right)) return differingKeys(left, right).map((inner) => `${key}.${inner}`);
    return sameData(left, right) ? [] : key;
  });
}

/** The settings in which two configurations differ, such as `removal.mode`. */
export const differingSettings = (a: Config, b: Config): string[] =>
  differingKeys(a, b).filter((key) => key !== 'cluster' && key !== '$schema');
