/** What the history's entries for one roll have in common. */
export const rollThread = (time: number): string => `roll/${time}`;
