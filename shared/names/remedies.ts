/** What happens to a machine once its node is empty. Among reports, a later one here outranks an earlier one. */
export const REMEDIES = ['reboot', 'replace', 'quarantine'] as const;
export type Remedy = (typeof REMEDIES)[number];

export const parseRemedy = (text: string | undefined): Remedy | undefined =>
  REMEDIES.find((remedy) => remedy === text?.toLowerCase());

export const highestRemedy = (remedies: readonly Remedy[]): Remedy | undefined =>
  REMEDIES.findLast((remedy) => remedies.includes(remedy));
