import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import * as z from 'zod/mini';
import { InputError, messageOf } from '../shared/basics/errors.js';
import { MINUTE, timeOf } from '../shared/basics/time.js';
import { readSingleDocument } from '../shared/input/document.js';
import { MAX_BYTES } from '../shared/input/limits.js';
import { parseOrRefuse } from '../shared/input/problems.js';
import type { Endpoint } from '../shared/kube/transport.js';

const text = z.nullish(z.string());

const execSchema = z.object({
  command: z.string(),
  apiVersion: text,
  args: z.nullish(z.array(z.coerce.string())),
  env: z.nullish(z.array(z.object({ name: z.string(), value: z.coerce.string() }))),
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  'auth-provider': z.nullish(z.object({ config: z.nullish(z.object({ 'id-token': text })) })),
  as: text,
  exec: z.nullish(execSchema),
});

const clusterSchema = z.object({
  server: z.string(),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.nullish(z.boolean()),
  'tls-server-name': text,
  'proxy-url': text,
});

const kubeconfigSchema = z.object({
  'current-context': text,
  contexts: z.nullish(z.array(z.object({ name: z.string(), context: z.object({ cluster: z.string(), user: text }) }))),
  clusters: z.nullish(z.array(z.object({ name: z.string(), cluster: clusterSchema }))),
  users: z.nullish(z.array(z.object({ name: z.string(), user: z.nullish(userSchema) }))),
});

interface Credential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

function runPlugin({ command, args, env, apiVersion }: z.infer<typeof execSchema>, folder: string): Credential {
  const info = { apiVersion, kind: 'ExecCredential', spec: { interactive: Boolean(process.stdin.isTTY) } };
  const variables = Object.fromEntries((env ?? []).map(({ name, value }) => [name, value]));
  let output: string;
  try {
    output = execFileSync(command.includes('/') ? resolve(folder, command) : command, args ?? [], {
      env: { ...process.env, ...variables, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
      stdio: [process.stdin.isTTY ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      encoding: 'utf8',
    });
  } catch (error) {
    throw new Error(`the kubeconfig's credential plugin failed: ${messageOf(error)}`, { cause: error });
  }
  try {
    const { status } = JSON.parse(output);
    if (status.token || status.clientKeyData) return status;
  } catch {
    // The parser's message would quote the output, which may hold a secret.
  }
  throw new Error(`the kubeconfig's credential plugin ${command} printed no ExecCredential`);
}

/** The endpoint of a context. Of several files the first to name a thing wins, as with kubectl. */
export function endpointFromKubeconfig(files: readonly string[], contextName: string | undefined): Endpoint {
  const parts = files.map((file) => {
    const { value, locate } = readSingleDocument(file, { maxBytes: MAX_BYTES.kubeconfig });
    return { ...parseOrRefuse(kubeconfigSchema, value ?? {}, locate), folder: dirname(file) };
  });
  const refuse = (cause: string): never => {
    throw new InputError(`${files.join(', ')}: ${cause}`);
  };
  const find = <Entry extends { name: string }>(
    kind: string,
    name: string,
    entriesOf: (part: (typeof parts)[number]) => Entry[] | null | undefined,
  ) =>
    parts
      .flatMap((part) => (entriesOf(part) ?? []).map((entry) => ({ ...entry, folder: part.folder })))
      .find((entry) => entry.name === name) ?? refuse(`there is no ${kind} named "${name}"`);
  const load = (
    folder: string,
    data: string | null | undefined,
    path: string | null | undefined,
  ): Buffer | undefined => {
    const decoded = data ? Buffer.from(data, 'base64') : undefined;
    if (decoded && !decoded.includes('-----BEGIN '))
      refuse('a certificate or key in a -data field is not base64 of PEM text');
    try {
      return decoded ?? (path ? readFileSync(resolve(folder, path)) : undefined);
    } catch (error) {
      return refuse(messageOf(error));
    }
  };

  const onlyContext = parts.flatMap(({ contexts }) => contexts ?? []).find((_, __, all) => all.length === 1)?.name;
  const name =
    contextName ??
    parts.map((part) => part['current-context']).find(Boolean) ??
    onlyContext ??
    refuse('it has no current-context; pass --context');
  const { context } = find('context', name, ({ contexts }) => contexts);
  const { cluster, folder: clusterFolder } = find('cluster', context.cluster, ({ clusters }) => clusters);
  const { user, folder } = context.user
    ? find('user', context.user, ({ users }) => users)
    : { user: undefined, folder: '' };
  if (cluster['proxy-url']) refuse('proxy-url is not supported; run kubectl proxy and use its address as the server');
  if (user?.as) refuse('impersonation ("as") is not supported');

  const exec = user?.exec;
  let credential = exec ? runPlugin(exec, folder) : undefined;
  return {
    server: cluster.server.includes('://') ? cluster.server : `https://${cluster.server}`,
    tls: {
      ca: load(clusterFolder, cluster['certificate-authority-data'], cluster['certificate-authority']),
      cert:
        credential?.clientCertificateData ??
        load(folder, user?.['client-certificate-data'], user?.['client-certificate']),
      key: credential?.clientKeyData ?? load(folder, user?.['client-key-data'], user?.['client-key']),
      ...(cluster['tls-server-name'] && { servername: cluster['tls-server-name'] }),
      ...(cluster['insecure-skip-tls-verify'] && { rejectUnauthorized: false }),
    },
    async token() {
      const expiresAt = timeOf(credential?.expirationTimestamp) ?? Number.POSITIVE_INFINITY;
      if (exec && expiresAt - Date.now() < MINUTE / 6) credential = runPlugin(exec, folder);
      return (
        credential?.token ??
        user?.token ??
        load(folder, undefined, user?.tokenFile)?.toString().trim() ??
        user?.['auth-provider']?.config?.['id-token'] ??
        undefined
      );
    },
  };
}
