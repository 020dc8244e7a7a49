import { hasWebhook } from '../../shared/config/policy.js';
import { FUNCTION_URL_GAPS } from '../../shared/names/aws.js';
import { type Check, warning } from './check.js';

/**
 * What would make a deployment hang or stay silent, and synth cannot see. Afterwards is too late to find it, so
 * these look at the next deployment. Their clients are loaded only if needed.
 */
export const DEPLOYMENT_CHECKS: Check[] = [
  {
    name: 'FunctionSubnets',
    async run({ planned, aws }) {
      if (!planned.network) return [];
      const { subnetProblems } = await import('./subnets.js');
      return subnetProblems(planned.network.subnets, planned, aws);
    },
  },
  {
    name: 'AlarmTopic',
    async run({ planned, aws }) {
      if (!planned.alarmTopicArn) return [];
      const { alarmTopicProblems } = await import('./alarm-topic.js');
      return alarmTopicProblems(planned.alarmTopicArn, aws);
    },
  },
  {
    name: 'WebhookRegion',
    async run({ planned, cluster }) {
      if (!hasWebhook(planned)) return [];
      const region = (await cluster).arn?.split(':')[3] ?? '';
      if (!FUNCTION_URL_GAPS.includes(region)) return [];
      return [
        warning(
          `The webhook is a Lambda Function URL, which ${region} did not offer when this release was made.`,
          'If the deployment fails on AWS::Lambda::Url, set webhook: false. Sweeps then apply the pod rules, but cannot add node selectors.',
        ),
      ];
    },
  },
];
