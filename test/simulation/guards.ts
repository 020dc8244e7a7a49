interface Guard {
  /**
   * The expression that the guard rests on, and what takes its place. It is looked for in all of the product.
   * `_` stands for any name, which the replacement can use as `$1`, `$2` and so on.
   */
  edit: [expression: string, replacement: string];
  /** Other text of the same file, if several files have the expression. */
  near?: string;
  /** The features with which histories show it soonest. */
  needs?: string[];
  /** A seed to try before the others, where few show it. If it no longer does, the search only takes longer. */
  likelySeed?: number;
  breaks: RegExp;
}

/** Guards of the product that the simulation must miss when they are taken out. */
export const GUARDS: Record<string, Guard> = {
  "the respect for a report's wait": {
    edit: ['_.mode ?? policy.mode', "$1.mode === 'wait' ? 'drain' : ($1.mode ?? policy.mode)"],
    near: 'function modeOfReport',
    breaks: /unmarked or waits/,
  },
  'the patience with a job of more than an hour': {
    edit: ['pod.started', 'pod.started && now - pod.boundAt < 3_600_000'],
    near: 'function isGivenUp',
    needs: ['longJobs'],
    breaks: /under the running pod/,
  },
  'the last look at the pods': {
    edit: ['runningPods(_, _, clock.now()).length > 0', 'false'],
    needs: ['comebacks'],
    likelySeed: 50,
    breaks: /under the running pod/,
  },
  'the respect for onTimeout: hold': {
    edit: ["policy.onTimeout === 'escalate'", 'true'],
    near: 'function effectiveMode',
    needs: ['shortTimeouts'],
    breaks: /unmarked or waits|without force/,
  },
  "the count of a workload's Ready pods": {
    edit: ['mayLack(workload)', 'Infinity'],
    near: 'function moveOf',
    needs: ['moveServices'],
    breaks: /its workload lacks/,
  },
  'the record of a restart': {
    edit: ['earlier !== undefined', 'false'],
    near: 'function mayHaveRestarted',
    needs: ['moveServices'],
    breaks: /restarted twice/,
  },
  'the quiet period': {
    edit: ['Math.max(quietUntil(_, _), deregisteredAt)', '0'],
    breaks: /could still be bound|under the running pod/,
  },
  'the conditional write to a node': {
    edit: ['node.resourceVersion', 'undefined'],
    near: 'function editNode',
    likelySeed: 53,
    breaks: /no mark|unmarked or waits|without force|nobody asked|mark was taken off/,
  },
  'the patience with an image pull': {
    edit: ['now - (pod.boundAt ?? now) >= patience', 'true'],
    likelySeed: 34,
    breaks: /under the running pod/,
  },
  'the record of a decrement': {
    edit: ['after.askTermination(plan._, shrink, runtime.clock.now())', 'plan.$1'],
    needs: ['shrink', 'staleDescribes', 'manyMarks'],
    likelySeed: 237,
    breaks: /capacity dropped 2 times/,
  },
  'the balance of zones': {
    edit: ['unbalancesZones(projected, change)', 'false'],
    needs: ['shrink', 'severalZones'],
    breaks: /AWS ended/,
  },
  'the wait for a replacement': {
    edit: ['lacking(_) - shortfall', '0'],
    needs: ['manyMarks'],
    breaks: /Ready nodes of \w+ fell/,
  },
  'the count of a returning pod': {
    edit: ['known.second.includes(pod.uid)', 'true'],
    needs: ['comebacks'],
    breaks: /evicted 3 times/,
  },
  'the path that needs no lock': {
    edit: ['wake?.nodes ?? []', '[]'],
    needs: ['spot', 'outages'],
    likelySeed: 18,
    breaks: /not evicted in time/,
  },
  "the respect for another run's lease": {
    edit: ['!isLocked(current, now)', 'true'],
    needs: ['slowNetwork', 'manyMarks', 'twoGroups', 'shrink'],
    breaks: /outlived its lease/,
  },
  'the quiet period between two claims': {
    edit: ['now >= quietUntil(_.target)', 'true'],
    needs: ['exclusiveBy'],
    breaks: /two exclusive workloads/,
  },
  "a namespace's cap": {
    edit: ['pool.claims?.maxPerNamespace', 'undefined'],
    needs: ['claims'],
    likelySeed: 75,
    breaks: /passed a cap/,
  },
  'the doubt about a pod that cannot run': {
    edit: ['now - besideSince < _', 'true'],
    needs: ['exclusiveBy'],
    likelySeed: 18,
    breaks: /outlived its idle timeout/,
  },
  'the record of a reboot': {
    edit: ['after.reboot(plan._, { askedAt: runtime.clock.now(), bootId, accelerators })', 'plan.$1'],
    needs: ['reboot'],
    breaks: /rebooted twice/,
  },
  'the gate before the emptying': {
    edit: ["checkGates(facts, closed, 'beforeEmptying')", '{ record: closed }'],
    needs: ['gates'],
    breaks: /evicted past the closed gate/,
  },
  'the gate before the remedy': {
    edit: ["checkGates(facts, known, 'beforeRemedy')", '{ record: known }'],
    needs: ['gates'],
    breaks: /taken down past the closed gate logs/,
  },
  'the gate after a reboot': {
    edit: ["checkGates(facts, record, 'afterReboot')", '{ record }'],
    needs: ['gates'],
    breaks: /left its reboot past the closed gate/,
  },
  'the doubt about an answer that is older than its question': {
    edit: ['time < wholeSecond(askedAt)', 'false'],
    needs: ['gates'],
    likelySeed: 14,
    breaks: /past the closed gate/,
  },
  'the look for faults after a reboot': {
    edit: ['faults.length === 0', 'true'],
    near: 'function awaitCure',
    needs: ['rebootFaults'],
    breaks: /left its reboot though \w+ is bad/,
  },
  "the respect for a checker's report after a reboot": {
    edit: ['time < readyAt', 'true'],
    needs: ['rebootFaults'],
    breaks: /left its reboot though \w+ has reported/,
  },
  'the time of a quarantine': {
    edit: ['now >= keptUntil(_, now)', 'true'],
    needs: ['quarantine'],
    breaks: /is to be rebooted or kept/,
  },
  'the shield against Karpenter': {
    edit: ['provider.shieldsFor(_.node)', '[]'],
    needs: ['karpenter'],
    breaks: /Karpenter took/,
  },
  'the removal of that shield': {
    edit: ['before?.shields ?? []', '[]'],
    needs: ['karpenter'],
    breaks: /do-not-disrupt is left/,
  },
  'the rule that a roll makes no node suspect': {
    edit: ['isPlanned(each.report)', 'false'],
    near: 'function isSuspect',
    needs: ['rolls'],
    breaks: /tripped the outage guard/,
  },
  "a repair's right to overtake a roll": {
    edit: ['this.slots.groupsWithPlannedSlots()', '[]'],
    needs: ['rolls'],
    likelySeed: 24,
    breaks: /waits for a roll/,
  },
  'the open queue of a roll': {
    // Two places keep a queued node open. This is the later one, so a cordon from here overrules both.
    edit: ['withCordon(next, undefined)', 'withCordon(next, { at: now, ours: true })'],
    needs: ['rolls'],
    breaks: /more nodes than it has slots/,
  },
  'the windows': {
    edit: ['closureFor(_.policy, now)', 'undefined'],
    near: 'function outsideWindow',
    needs: ['windows'],
    breaks: /outside a window/,
  },
  'the history record before a call': {
    edit: ["verdict === 'unknown'", 'false'],
    breaks: /has 0 history records/,
  },
};
