// A Lambda that answers a gate. It asks a service of yours, at CHECK_URL, whether the node may go.
import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import type { NodeDecisionEvent, NodeGateDetail } from 'eks-node-medic/events';

const eventBridge = new EventBridgeClient();

export async function handler({ detail: { name, gate, cluster } }: NodeDecisionEvent): Promise<void> {
  if (!gate) return;
  const response = await fetch(`${process.env.CHECK_URL}/${name}`);
  const answer: NodeGateDetail = {
    node: name,
    gate,
    state: response.ok ? 'open' : 'failed',
    message: await response.text(),
  };

  const { Entries } = await eventBridge.send(
    new PutEventsCommand({
      Entries: [
        {
          EventBusName: `node-medic-${cluster}`,
          Source: 'acme.kafka',
          DetailType: 'Node Gate',
          Detail: JSON.stringify(answer),
        },
      ],
    }),
  );
  // EventBridge refuses an entry with HTTP 200.
  if (Entries?.[0]?.ErrorCode) throw new Error(Entries[0].ErrorMessage);
}
