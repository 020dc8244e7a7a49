// Loads one built bundle, as Lambda's runtime does, and invokes it for each message from the parent.
import { subscribe } from 'node:diagnostics_channel';
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

let requests = [];
subscribe('http.client.request.start', ({ request }) => requests.push(`${request.method} ${request.path}`));

// Linux carries maxRSS over from the parent process; VmHWM is this process's own.
const peakKb = () =>
  process.platform === 'linux'
    ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1])
    : process.resourceUsage().maxRSS;

const { handler } = await import(pathToFileURL(process.argv[2]).href);

process.on('disconnect', () => process.exit());
process.on('message', async ({ event, timeout }) => {
  const startedAt = performance.now();
  requests = [];
  const outcome = await handler(event, {
    getRemainingTimeInMillis: () => Math.floor(timeout - (performance.now() - startedAt)),
  }).then(
    (result) => ({ result }),
    (error) => ({ error: error.message }),
  );
  process.send({ ...outcome, ms: performance.now() - startedAt, peakMb: peakKb() / 1024, requests });
});
process.send('ready');
