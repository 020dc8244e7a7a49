/** Makes outside text safe for one line of a terminal, an Event or an annotation. */
export function plain(text: string, maxLength = 1000): string {
  const line = text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\p{Cs}]+/gu, ' ').trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 1).replace(/\p{Cs}$/u, '')}…` : line;
}

export function nameSome(names: readonly string[], most = 3): string {
  const shown = names.slice(0, most).join(', ');
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? '' : 's'}`;

export const byText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** Whether a name fits a pattern of `*` and `?`. A regular expression could backtrack for ever on many stars. */
export function fitsPattern(pattern: string, name: string): boolean {
  let ends = [0];
  for (const symbol of pattern) {
    const [first] = ends;
    if (first === undefined) return false;
    ends =
      symbol === '*'
        ? Array.from({ length: name.length - first + 1 }, (_, offset) => first + offset)
        : ends.filter((end) => end < name.length && (symbol === '?' || name[end] === symbol)).map((end) => end + 1);
  }
  return ends.includes(name.length);
}
