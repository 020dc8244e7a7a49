/** The names in the folder that `node-medic template` writes. */

export const TEMPLATE_FILE = 'template.json';
export const MODULE_FILE = 'main.tf';
export const BUCKET_PARAMETER = 'Bucket';

/** The module's first line, by which a later run knows the folder. */
export const moduleHeading = (stackName: string): string =>
  `# node-medic template wrote this folder for the stack ${stackName}. Run it again instead of editing.`;

/** Also the key in the bucket. It names the stack, so that destroying one takes no code from another. */
export const zipName = (stackName: string, hash: string): string => `${stackName}-${hash.slice(0, 16)}.zip`;

export const isZipOf = (stackName: string, name: string): boolean =>
  name.replace(/-[0-9a-f]{16}\.zip$/, '/') === `${stackName}/`;
