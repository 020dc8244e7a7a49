import { isObject, sameData } from '../../shared/basics/collections.js';
import type { Config } from '../../shared/config/schema.js';

function differingKeys(a: Record<string, unknown>, b: Record<string, unknown>): string[] {
  return Object.keys({ ...a, ...b }).flatMap((key) => {
    const [left, right] = [a[key], b[key]];
    if (isObject(left) && isObject(right)) return differingKeys(left, right).map((inner) => `${key}.${inner}`);
    return sameData(left, right) ? [] : key;
  });
}

/** The cluster's name and the editor's schema change nothing that node-medic does. */
export const isSetting = (key: string): boolean => key !== 'cluster' && key !== '$schema';

/** The settings in which two configurations differ, such as `removal.mode`. */
export const differingSettings = (a: Config, b: Config): string[] => differingKeys(a, b).filter(isSetting);
