// Whether a node's group would now launch something else.
import type { AutoScalingGroup, Instance, LaunchTemplateSpecification } from '@aws-sdk/client-auto-scaling';
import { DescribeLaunchTemplateVersionsCommand, EC2Client } from '@aws-sdk/client-ec2';
import pMap from 'p-map';
import { clientConfig } from '../../shared/aws/connect.js';
import { templatesOf, toGroup } from '../../shared/aws/to-group.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { type NodeView, nodePoolOf, parseProviderId } from '../../shared/kube/node.js';
import { listNodeClaims, type NodeClaim } from '../../shared/machines/karpenter.js';
import { IMAGE_LABEL } from '../../shared/names/keys.js';
import type { Session } from '../session/session.js';

export interface Verdict {
  isOutdated?: boolean;
  unknownBecause?: string;
}

/** By instance id. */
type Verdicts = [string | undefined, Verdict][];

/** One version of a launch template, with `$Latest` or `$Default` resolved. */
interface Template {
  id?: string;
  version: string;
  image?: string;
}

/** EKS may make a new template version for a change of labels, which it also puts on the running nodes. So images are compared. */
function ofManagedNode({ labels }: NodeView, templates: readonly Template[]): Verdict {
  const images = templates.flatMap(({ image }) => (image?.startsWith('ami-') ? image : []));
  const own = labels[IMAGE_LABEL];
  if (own === undefined) return { unknownBecause: `the label ${IMAGE_LABEL} is missing` };
  return images.length > 0
    ? { isOutdated: !images.includes(own) }
    : { unknownBecause: 'the launch template names no image' };
}

function ofInstance(instance: Instance, group: AutoScalingGroup, templates: readonly Template[]): Verdict {
  const { LaunchTemplate: own, LaunchConfigurationName: configuration } = instance;
  // Auto Scaling forgets an instance's launch configuration when that is deleted.
  if (!own) return { isOutdated: configuration === undefined || configuration !== group.LaunchConfigurationName };
  const same = templates.find(({ id, version }) => id === own.LaunchTemplateId && version === own.Version);
  if (same?.image?.startsWith('resolve:ssm:'))
    return { unknownBecause: 'the image comes from an SSM parameter, which changes with no new template version' };
  return { isOutdated: !same };
}

async function resolve(ec2: EC2Client, specification: LaunchTemplateSpecification): Promise<Template> {
  const { LaunchTemplateId: id, Version = '$Default' } = specification;
  const command = new DescribeLaunchTemplateVersionsCommand({ LaunchTemplateId: id, Versions: [Version] });
  const [found] = (await ec2.send(command)).LaunchTemplateVersions ?? [];
  if (!found) throw new Error(`launch template ${id} has no version ${Version}`);
  return { id, version: String(found.VersionNumber), image: found.LaunchTemplateData?.ImageId };
}

async function inAutoScaling(session: Session, nodes: readonly NodeView[]): Promise<Verdicts> {
  const { autoScaling } = session.runtime(session.config, session.local.config.cluster ?? session.deployed?.cluster);
  const ec2 = new EC2Client(clientConfig(session.aws));
  const byInstance = new Map(nodes.map((node) => [node.instanceId, node]));
  const judgeGroup = async (group: AutoScalingGroup): Promise<Verdicts> => {
    const { Instances = [] } = group;
    if (!Instances.some(({ InstanceId }) => byInstance.has(InstanceId))) return [];
    const named = templatesOf(group).filter(({ LaunchTemplateId }) => LaunchTemplateId);
    const templates = await pMap(named, (each) => resolve(ec2, each), { concurrency: 1 });
    const { managed } = toGroup(group);
    return Instances.map((instance) => {
      const node = byInstance.get(instance.InstanceId);
      return [
        instance.InstanceId,
        managed && node ? ofManagedNode(node, templates) : ofInstance(instance, group, templates),
      ];
    });
  };
  return (await pMap(autoScaling.describeTagged(), judgeGroup, { concurrency: 4 })).flat();
}

function inKarpenter(kube: KubeClient): Promise<Verdicts> {
  const judge = ({ status }: NodeClaim): Verdicts[number] => [
    parseProviderId(status?.providerID).instanceId,
    { isOutdated: status?.conditions?.some((each) => each.type === 'Drifted' && each.status === 'True') ?? false },
  ];
  return listNodeClaims(kube, judge);
}

/** Gives a verdict for each of these nodes. AWS is asked only if some of them are not Karpenter's. */
export async function readOutdated(session: Session, nodes: readonly NodeView[]): Promise<(node: NodeView) => Verdict> {
  const verdicts = new Map([
    ...(nodes.every(nodePoolOf) ? [] : await inAutoScaling(session, nodes)),
    ...(nodes.some(nodePoolOf) ? await inKarpenter(session.kube) : []),
  ]);
  return ({ instanceId }) => verdicts.get(instanceId) ?? { unknownBecause: 'no group of the cluster has the instance' };
}
