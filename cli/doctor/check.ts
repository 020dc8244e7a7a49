import type { Advice } from '../../shared/names/commands.js';
import { asAdvice } from '../../shared/names/commands.js';
import type { Facts } from './facts.js';

export interface Problem {
  /** An error stops node-medic from working. */
  level: 'error' | 'warning';
  message: string;
  fix: Advice;
}

export interface Check {
  name: string;
  run(facts: Facts): Promise<Problem[]>;
}

export const error = (message: string, fix: string | Advice): Problem => ({
  level: 'error',
  message,
  fix: asAdvice(fix),
});

export const warning = (message: string, fix: string | Advice): Problem => ({
  level: 'warning',
  message,
  fix: asAdvice(fix),
});
