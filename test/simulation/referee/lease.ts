import { isWrite } from '../../../sandbox/wire.js';
import { MINUTE } from '../../../shared/basics/time.js';
import type { View } from './view.js';

const LEDGERS = { reaper: 'ledger', pools: 'pools' };

const lockIn = (configMap) => configMap && JSON.parse(configMap.data['ledger.json']).lock;

/** No write to AWS lands after the lease of the run that sent it. */
export class LeaseCheck {
  /** Each holder's name belongs to the Lambda instance that wrote it first. */
  private readonly owners = new Map();

  constructor(private readonly view: View) {}

  called({ who, action, input, sender }, { status }) {
    if (status >= 300 || !/^(create|update) configmaps/.test(action) || input.metadata.name !== LEDGERS[who]) return;
    const holder = /"holder":"([^"]*)/.exec(input.data['ledger.json'])?.[1];
    if (!this.owners.has(holder)) this.owners.set(holder, sender);
  }

  calling(call) {
    const { view } = this;
    const { who, action, sender } = call;
    if (!/^(autoscaling|ec2|eks):/.test(action) || !isWrite(call)) return;
    const lock = lockIn(view.world.cluster.get('configmaps', LEDGERS[who], 'node-medic'));
    const holdsLease = this.owners.get(lock?.holder) === sender && view.now() < lock?.until;
    // A lease goes with its ledger, and its holder learns of that only at its next look.
    const ConfigMapDeleted = view.now() - view.lostAt[LEDGERS[who]] < MINUTE;
    view.require(holdsLease, `${who}'s ${action} outlived its lease`, { ConfigMapDeleted });
  }
}
