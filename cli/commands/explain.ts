import type { Command } from 'commander';
import { remedyOfReport } from '../../functions/reaper/api.js';
import { readSingleDocument } from '../../shared/input/document.js';
import { MAX_BYTES } from '../../shared/input/limits.js';
import { readEvent } from '../../shared/signals/read.js';
import type { AddressedAnswer } from '../../shared/signals/reading.js';
import { modeOfReport } from '../../shared/state/reports.js';
import { type CommonOptions, configOf, defineCommand } from '../terminal/command.js';
import { print, wrap } from '../terminal/output.js';

const shownOf = ({ signal: _signal, time: _time, ...shown }: AddressedAnswer): object => shown;

const describeAnswer = ({ instanceId, node, gate, state, source }: AddressedAnswer): string =>
  `${instanceId ?? node}: ${source} answers gate ${gate} with ${state}. That counts only while the node waits at this gate.`;

async function explain(file: string, options: CommonOptions): Promise<void> {
  const config = await configOf(options);
  const { value, locate } = await readSingleDocument(file, { maxBytes: MAX_BYTES.event });
  const { reports: read, answer, ignored, malformed } = readEvent(value, config, Date.now(), locate);
  const reports = read.map((report) => {
    const { instanceId, node, healthy, reason, message, source } = report;
    const remedy = remedyOfReport(report, config.removal);
    const mode = modeOfReport(report, config.removal, config.health);
    return { instanceId, node, healthy, mode, remedy, reason, message, source };
  });
  function describe({ instanceId, node, healthy, mode, remedy, reason, source }: (typeof reports)[number]): string {
    const machine = instanceId ?? node;
    if (healthy) return `${machine} is healthy: ${source} withdraws its report`;
    return `${machine} is unhealthy (${reason}, from ${source}): mode ${mode}, remedy ${remedy}`;
  }
  if (!malformed || reports.length > 0)
    print(options, { reports, answer: answer && shownOf(answer), ignored }, () => [
      ...reports.map(describe),
      ...(answer ? wrap(describeAnswer(answer)) : []),
      ...(ignored ? wrap(`Ignored: ${ignored}`) : []),
    ]);
  if (malformed) throw malformed;
}

export function addExplain(program: Command): void {
  defineCommand(
    program,
    'explain <file>',
    'say how an EventBridge event or an Alertmanager message is read',
    'node-medic explain event.json',
  ).action((file: string, _, command: Command) => explain(file, command.optsWithGlobals()));
}
