// What Kubernetes takes as a label's key and value. CEL reads the `_PATTERN` strings too, so they use no look-ahead.
const NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const DNS_PART = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';

export const MAX_LABEL_VALUE = 63;
export const KEY_PATTERN = `^(${DNS_PART}([.]${DNS_PART})*/)?${NAME}$`;
/** A key must not match this either: its prefix may have 253 characters. */
export const LONG_PREFIX_PATTERN = '^[^/]{254}';
export const LABEL_VALUE_PATTERN = `^(${NAME})?$`;

export const VALID_KEY = new RegExp(`^(?!${LONG_PREFIX_PATTERN})${KEY_PATTERN}`);
export const VALID_LABEL_VALUE = new RegExp(LABEL_VALUE_PATTERN);
