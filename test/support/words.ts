/** Unquoted YAML, and what kubectl makes of it. A test on the real control plane checks this table against kubectl. */
export const WORDS: [string, unknown][] = [
  ...['e123456', '12e4567', '12:30', '2030-01-01', '0x', '1e', '1.2.3', '_1', '500m', 'yEs', 'inf', '='].map(
    (word): [string, unknown] => [word, word],
  ),
  ['1e3', 1000],
  ['0644', 420],
  ['089', 89],
  ['0o17', 15],
  ['0X1f', 31],
  ['-0b11', -3],
  ['1_000', 1000],
  ['+.5', 0.5],
  ['1.', 1],
  ['y', true],
  ['On', true],
  ['NO', false],
  ['~', null],
];

export const POD_OF_WORDS = `apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  words:
${WORDS.map(([word]) => `  - ${word}`).join('\n')}
`;
