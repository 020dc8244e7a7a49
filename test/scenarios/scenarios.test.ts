// One file, so that the real control plane starts once and the last tests see every call and decision of every scenario.
const files = import.meta.glob(['./*.ts', '!./scenario.ts', '!./privileges.ts', '!./*.test.ts']);
for (const load of Object.values(files)) await load();
await import('./advice/advice.js');
await import('./privileges.js');
