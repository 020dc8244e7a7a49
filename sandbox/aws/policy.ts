// The part of IAM's policy language that the stack uses. Anything else throws, so that it cannot pass unchecked.

type OneOrMany = string | string[];

export interface Statement {
  Effect: 'Allow' | 'Deny';
  Action: OneOrMany;
  Resource: OneOrMany;
  Condition?: Record<string, Record<string, OneOrMany>>;
}

/** One resource that a call touches, with the condition keys that AWS gives for it. */
export interface AccessRequest {
  resource: string;
  context?: Record<string, OneOrMany>;
}

const listOf = (values: OneOrMany = []): string[] => (typeof values === 'string' ? [values] : values);

const patterns = new Map<string, RegExp>();

function isLike(pattern: string, text: string): boolean {
  if (!patterns.has(pattern)) {
    const literal = pattern.replace(/[^\w*?]/g, '\\$&');
    patterns.set(pattern, new RegExp(`^${literal.replaceAll('*', '.*').replaceAll('?', '.')}$`));
  }
  return patterns.get(pattern)?.test(text) === true;
}

function holds(operator: string, wanted: string[], given: string[]): boolean {
  if (operator === 'Null') return wanted.includes(String(given.length === 0));
  const parts = /^(ForAllValues:|ForAnyValue:)?String(Not)?(Equals|Like)(IfExists)?$/.exec(operator);
  if (!parts) throw new Error(`the stand-in for IAM does not know the operator ${operator}`);
  const [, quantifier, not, comparison, ifExists] = parts;
  const passes = (value: string): boolean =>
    wanted.some((each) => (comparison === 'Like' ? isLike(each, value) : each === value)) !== Boolean(not);
  if (quantifier === 'ForAllValues:') return given.every(passes);
  if (given.length === 0) return Boolean(ifExists || (not && !quantifier));
  return given.some(passes);
}

export const namesAction = ({ Action }: Statement, action: string): boolean =>
  listOf(Action).some((pattern) => isLike(pattern, action));

const covers = ({ Resource, Condition = {} }: Statement, { resource, context = {} }: AccessRequest): boolean =>
  listOf(Resource).some((pattern) => isLike(pattern, resource)) &&
  Object.entries(Condition).every(([operator, keys]) =>
    Object.entries(keys).every(([key, wanted]) => holds(operator, listOf(wanted), listOf(context[key]))),
  );

export function allows(statements: readonly Statement[], action: string, request: AccessRequest): boolean {
  const matching = statements.filter((statement) => namesAction(statement, action) && covers(statement, request));
  return matching.length > 0 && matching.every(({ Effect }) => Effect === 'Allow');
}
