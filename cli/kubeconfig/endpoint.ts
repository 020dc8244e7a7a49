import { readFileSync } from 'node:fs';
import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { type Cluster, newClusters, newUsers, type User } from '@kubernetes/client-node/dist/config_types.js';
import { InputError, messageOf } from '../../shared/basics/errors.js';
import { SECOND, timeOf } from '../../shared/basics/time.js';
import type { Endpoint } from '../../shared/kube/transport.js';
import type { Context, Entry } from './context.js';
import { type Credential, runPlugin } from './plugin.js';

const RENEW_EARLY = 10 * SECOND;

const pathIn = (folder: string, file: string | undefined): string | undefined => file && resolve(folder, file);

const base64 = (text: string | undefined): string | undefined => text && Buffer.from(text).toString('base64');

function clusterOf({ name, cluster: { folder, ...fields } }: Context, proxyFor: (url: string) => string): Cluster {
  const server = fields.server.includes('://') ? fields.server : `https://${fields.server}`;
  const cluster = newClusters([{ name, cluster: { ...fields, server } }])[0] as Cluster;
  // The library takes plain HTTP, which kubectl proxy serves, only with this flag.
  const skipTLSVerify = cluster.skipTLSVerify || server.startsWith('http:');
  return {
    ...cluster,
    skipTLSVerify,
    proxyUrl: cluster.proxyUrl || proxyFor(server),
    caFile: pathIn(folder, cluster.caFile),
  };
}

function userOf({ name, user: { folder, tokenFile, ...fields } }: Context, credential: Credential = {}): User {
  const user = newUsers([{ name, user: { ...fields, exec: undefined } }])[0] as User;
  const fromFile = tokenFile ? readFileSync(resolve(folder, tokenFile), 'utf8').trim() : undefined;
  return {
    ...user,
    // The library would renew an OIDC token and not save the result, which can sign kubectl out.
    authProvider: undefined,
    token: credential.token ?? fromFile ?? user.token ?? user.authProvider?.config?.['id-token'],
    certData: base64(credential.clientCertificateData) ?? user.certData,
    keyData: base64(credential.clientKeyData) ?? user.keyData,
    certFile: pathIn(folder, user.certFile),
    keyFile: pathIn(folder, user.keyFile),
  };
}

/** The library knows only `as`, and with that alone the user would have other rights than with kubectl. */
function impersonation(user: Entry<'user'>): OutgoingHttpHeaders {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  return {
    ...(user['as-uid'] && { 'Impersonate-Uid': user['as-uid'] }),
    ...(user['as-groups'] && { 'Impersonate-Group': user['as-groups'] }),
    ...Object.fromEntries(extras.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values])),
  };
}

/** Certificates, proxies and credentials are the library's work. */
export async function endpointOf(context: Context, proxyFor: (url: string) => string): Promise<Endpoint> {
  const cluster = clusterOf(context, proxyFor);
  const kubeconfig = new KubeConfig();
  let credential = runPlugin(context);

  async function connect(): Promise<RequestOptions> {
    const expiresAt = timeOf(credential?.expirationTimestamp) ?? Number.POSITIVE_INFINITY;
    if (expiresAt - Date.now() < RENEW_EARLY) credential = runPlugin(context);
    const options: RequestOptions = {};
    try {
      kubeconfig.loadFromClusterAndUser(cluster, userOf(context, credential));
      await kubeconfig.applyToHTTPSOptions(options);
    } catch (error) {
      throw new InputError(`the kubeconfig's context ${context.name}: ${messageOf(error)}`, { cause: error });
    }
    return options;
  }

  const { agent } = await connect();
  return {
    server: cluster.server,
    agent: Object.assign(agent as Agent, { keepAlive: true }),
    async headers() {
      const { headers, auth } = await connect();
      const basic = auth ? { Authorization: `Basic ${base64(auth)}` } : {};
      return { ...basic, ...(headers as OutgoingHttpHeaders), ...impersonation(context.user) };
    },
  };
}
