import * as z from 'zod';
import { DURATION_UNITS } from '../basics/time.js';
import { duration } from './fields.js';

const NOTICES_HINT = 'must be true, false or the ARN of a standard SNS topic';

export const notices = z
  .union(
    [z.boolean(), z.string().regex(/^arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}$/, NOTICES_HINT)],
    NOTICES_HINT,
  )
  .default(false)
  .describe("Tell a chat what was done. True: through a new SNS topic; or a topic's ARN.");

const RETENTION_DAYS = [
  1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653,
];

export const logRetention = duration
  .refine(
    (ms) => RETENTION_DAYS.includes(ms / DURATION_UNITS.d),
    `must be a time that CloudWatch Logs offers: ${RETENTION_DAYS.map((days) => `${days}d`).join(', ')}`,
  )
  .prefault('30d')
  .describe("How long the functions' logs are kept.");
