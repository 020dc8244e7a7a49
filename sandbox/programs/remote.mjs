#!/usr/bin/env node
// The command `sandbox`. It hands its arguments to the running sandbox, whose faults.ts carries them out.
try {
  const reply = await fetch(process.env.SANDBOX_URL ?? '', {
    method: 'POST',
    body: JSON.stringify(process.argv.slice(2)),
  });
  console[reply.ok ? 'log' : 'error'](await reply.text());
  process.exitCode = reply.ok ? 0 : 1;
} catch {
  console.error('Cannot reach the sandbox. While `npm run sandbox` is running, run: source .sandbox/env');
  process.exitCode = 1;
}
