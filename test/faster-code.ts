// Two rewrites of the code under test that change how fast it runs, and never what it does.
import type { Plugin } from 'vitest/config';
import { parseAst } from 'vitest/node';

/** Where an object literal begins with a spread. */
function leadingSpreadsIn(node): number[] {
  if (!node || typeof node !== 'object') return [];
  const first = node.type === 'ObjectExpression' ? node.properties[0] : undefined;
  const inner = Object.values(node).flatMap(leadingSpreadsIn);
  return first?.type === 'SpreadElement' ? [first.start, ...inner] : inner;
}

/**
 * Node 20 gives each `{ ...state, more }` a hidden class of its own, which slows down both making and reading it.
 * `{ ...{}, ...state, more }` is the same object without that cost.
 */
export function withFastSpreads(code: string): string {
  const starts = /\{\s*\.\.\./.test(code) ? leadingSpreadsIn(parseAst(code)) : [];
  return [0, ...starts].map((start, index) => code.slice(start, starts[index])).join('...{}, ');
}

/**
 * Vitest turns each use of an imported name into a call of a getter. No module here assigns to a name that it exports,
 * so a plain value does the same. A name that an import cycle has yet to fill keeps its getter.
 */
const PLAIN_EXPORTS = `
for (const [name, value] of Object.entries(__vite_ssr_exports__))
  if (value !== undefined) Object.defineProperty(__vite_ssr_exports__, name, { value });
`;

export const fasterCode: Plugin = {
  name: 'faster-code',
  enforce: 'post',
  // No line moves, so the source map still holds.
  transform: (code, id) => (id.endsWith('.ts') ? { code: withFastSpreads(code) + PLAIN_EXPORTS, map: null } : null),
};
