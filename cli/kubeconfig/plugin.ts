import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf } from '../../shared/basics/errors.js';
import type { Context, Entry } from './context.js';

export interface Credential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/** What `provideClusterInfo` hands to a plugin. */
function clusterInfo({ folder, extensions, 'certificate-authority': caFile, ...fields }: Entry<'cluster'>): object {
  return {
    ...fields,
    ...(typeof caFile === 'string' && {
      'certificate-authority-data': readFileSync(resolve(folder, caFile), 'base64'),
    }),
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

/**
 * Runs the user's credential plugin, if there is one. The library could, but it gives a plugin neither
 * KUBERNETES_EXEC_INFO nor the terminal, so one that asks for a code or shows a sign-in link would hang.
 */
export function runPlugin({ cluster, user: { exec, folder } }: Context): Credential | undefined {
  if (!exec) return undefined;
  const { command, args, env, apiVersion, installHint } = exec;
  const interactive = Boolean(process.stdin.isTTY) && exec.interactiveMode !== 'Never';
  const spec = { interactive, ...(exec.provideClusterInfo && { cluster: clusterInfo(cluster) }) };
  const variables = {
    ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value ?? ''])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
  };
  let output: string;
  try {
    output = execFileSync(command.includes('/') ? resolve(folder, command) : command, args ?? [], {
      env: { ...process.env, ...variables },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      encoding: 'utf8',
    });
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    const cause = isMissing ? `${command} is not installed. ${installHint ?? ''}` : messageOf(error);
    throw new Error(`the kubeconfig's credential plugin failed: ${cause}`, { cause: error });
  }
  try {
    const { status } = JSON.parse(output);
    if (status.token || status.clientKeyData) return status;
  } catch {
    // The parser's message would quote the output, which may hold a secret.
  }
  throw new Error(`the kubeconfig's credential plugin ${command} printed no ExecCredential`);
}
