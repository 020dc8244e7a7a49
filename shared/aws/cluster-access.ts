import { type Cluster, DescribeClusterCommand, type EKSClient } from '@aws-sdk/client-eks';
import { SignatureV4 } from '@smithy/signature-v4';
import { MINUTE } from '../basics/time.js';
import { type Endpoint, httpTransport, type Transport } from '../kube/transport.js';

/** EKS accepts a token for 15 minutes, but the credentials that signed it may end sooner. */
const TOKEN_REUSE = 4 * MINUTE;

export async function describeCluster(eks: Pick<EKSClient, 'send'>, name: string): Promise<Cluster> {
  return (await eks.send(new DescribeClusterCommand({ name }))).cluster ?? {};
}

/** A presigned STS GetCallerIdentity URL, bound to the cluster by a signed header. */
async function signToken({ config }: EKSClient, cluster: string): Promise<string> {
  const region = await config.region();
  const hostname = `sts.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;
  const signer = new SignatureV4({ service: 'sts', region, credentials: config.credentials, sha256: config.sha256 });
  const { query = {} } = await signer.presign(
    {
      method: 'GET',
      protocol: 'https:',
      hostname,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: hostname, 'x-k8s-aws-id': cluster },
    },
    // The SDK learns from AWS's replies how wrong this machine's clock is.
    { expiresIn: 60, signingDate: new Date(Date.now() + config.systemClockOffset) },
  );
  const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>)}`;
  return `k8s-aws-v1.${Buffer.from(url).toString('base64url')}`;
}

/** Shares one result between callers until it is `maxAge` old. A failure is not kept. */
function cached<Value>(load: () => Promise<Value>, maxAge: number): () => Promise<Value> {
  let entry: { value: Promise<Value>; loadedAt: number } | undefined;
  return () => {
    if (!entry || Date.now() - entry.loadedAt > maxAge) {
      const value = load().catch((error: unknown) => {
        entry = undefined;
        throw error;
      });
      entry = { value, loadedAt: Date.now() };
    }
    return entry.value;
  };
}

async function endpointOf(eks: EKSClient, cluster: string): Promise<Endpoint> {
  const { endpoint, certificateAuthority, status } = await describeCluster(eks, cluster);
  if (!endpoint) throw new Error(`cluster ${cluster} has no endpoint; its status is ${status}`);
  const ca = certificateAuthority?.data ? Buffer.from(certificateAuthority.data, 'base64') : undefined;
  return { server: endpoint, tls: { ca }, token: cached(() => signToken(eks, cluster), TOKEN_REUSE) };
}

/** Asks EKS for the endpoint on first use. */
export function eksTransport(eks: EKSClient, cluster: string, agent?: Endpoint['agent']): Transport {
  const connect = cached(
    async () => httpTransport({ ...(await endpointOf(eks, cluster)), agent }),
    Number.POSITIVE_INFINITY,
  );
  return {
    send: async (request) => (await connect()).send(request),
    async *stream(path, stop) {
      yield* (await connect()).stream(path, stop);
    },
  };
}
