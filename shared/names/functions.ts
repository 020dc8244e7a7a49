/** Lambda timeouts, in seconds. */
export const TIMEOUT_SECONDS = { intake: 30, reaper: 180, pools: 120, admission: 5, installer: 600 } as const;

/**
 * Intake retries until its time is up, and the queue hands it the message again right then: a Spot warning cannot wait
 * for the six timeouts that AWS advises. Many tries make up for that, so a message still has 15 minutes.
 */
export const QUEUE = { visibilitySeconds: TIMEOUT_SECONDS.intake, maxReceiveCount: 30 } as const;
