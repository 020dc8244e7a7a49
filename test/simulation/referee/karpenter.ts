import type { View } from './view.js';

/** Karpenter does not take a node that we have cordoned from under its job. */
export class KarpenterCheck {
  constructor(private readonly view: View) {}

  endedByKarpenter({ nodeName }, cause) {
    const [pod] = this.view.runningOn(nodeName);
    const what = `Karpenter consolidated ${nodeName} under the running pod ${pod?.metadata.name}`;
    this.view.require(!pod || cause !== 'consolidation', what);
  }
}
