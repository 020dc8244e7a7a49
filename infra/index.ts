export type { ConfigInput as NodeMedicConfig } from '../shared/config/schema.js';
export * from '../shared/names/events.js';
export { NodeMedic } from './node-medic.js';
export type { NodeMedicProps } from './props.js';
