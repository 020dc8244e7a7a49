/** Lambda timeouts, in seconds. The locks and the queue's visibility timeout follow from them. */
export const TIMEOUT_SECONDS = { intake: 30, reaper: 180, pools: 120, admission: 5, installer: 600 } as const;
