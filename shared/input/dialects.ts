import {
  boolJsonTag,
  boolYaml11Tag,
  CORE_SCHEMA,
  defineScalarTag,
  FAILSAFE_SCHEMA,
  mergeTag,
  NOT_RESOLVED,
  nullCoreTag,
  type Schema,
} from 'js-yaml';

/** How a kind of file reads YAML's unquoted words. */
export interface Dialect {
  schema: Schema;
  /** `1.10:` is the key "1.10", where kubectl makes it "1.1". */
  keysAsWritten?: boolean;
  /** Of two equal keys the last counts. Otherwise they are an error. */
  lastKeyWins?: boolean;
}

const INTEGER = /^([-+]?)(0b[01]+|0o?[0-7]+|0x[0-9a-f]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/** Go's rules, which are neither YAML 1.1 nor 1.2: 0644 is octal, and 12:30, e1 and the too large 12e4567 are text. */
function goNumber(word: string): number | typeof NOT_RESOLVED {
  const digits = word.replaceAll('_', '');
  const [, sign, integer] = INTEGER.exec(digits) ?? [];
  if (integer) {
    const size = Number(integer.replace(/^0(?=\d)/, '0o'));
    if (size < 2 ** 64) return sign === '-' ? -size : size;
  }
  return DECIMAL.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : NOT_RESOLVED;
}

const numberTags = ['int', 'float'].map((name) =>
  defineScalarTag(`tag:yaml.org,2002:${name}`, {
    implicit: true,
    implicitFirstChars: [...'+-.0123456789'],
    resolve: goNumber,
    identify: (value) => typeof value === 'number',
  }),
);

const exactNumberTag = defineScalarTag('tag:yaml.org,2002:float', {
  implicit: true,
  resolve: (word) => (/^-?\d/.test(word) && String(Number(word)) === word ? Number(word) : NOT_RESOLVED),
  identify: (value) => typeof value === 'number',
});

const textAndNull = FAILSAFE_SCHEMA.withTags(nullCoreTag, mergeTag);

export const DIALECTS = {
  /** YAML 1.2, for our own files. It reads any JSON rightly. */
  standard: { schema: CORE_SCHEMA.withTags(mergeTag), keysAsWritten: true },
  /** As kubectl reads objects. */
  kubernetes: { schema: textAndNull.withTags(boolYaml11Tag, numberTags) },
  /** Names and arguments can look like numbers, so a word is text unless it is exactly how JSON writes a value. */
  kubeconfig: { schema: textAndNull.withTags(boolJsonTag, exactNumberTag), lastKeyWins: true },
} satisfies Record<string, Dialect>;
