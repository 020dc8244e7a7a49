import { dirname, resolve } from 'node:path';
import * as z from 'zod/mini';
import { InputError } from '../../shared/basics/errors.js';
import { readSingleDocument } from '../../shared/input/document.js';
import { MAX_BYTES } from '../../shared/input/limits.js';
import { parseOrRefuse } from '../../shared/input/problems.js';

/** A plugin's variables and arguments are often numbers with no quotes. */
const word = z.coerce.string();
const text = z.nullish(z.string());
const flag = z.nullish(z.union([z.boolean(), z.stringbool()], 'must be true or false'));
const pem = z.nullish(
  z
    .string()
    .check(
      z.refine((data) => !data || Buffer.from(data, 'base64').includes('-----BEGIN '), 'is not base64 of PEM text'),
    ),
);

// Fields that are not listed pass through to the library.
const ENTRIES = {
  context: z.object({ cluster: z.string(), user: text }),
  cluster: z.looseObject({
    server: z.string(),
    'certificate-authority-data': pem,
    'insecure-skip-tls-verify': flag,
    extensions: z.nullish(z.array(z.object({ name: text, extension: z.optional(z.unknown()) }))),
  }),
  user: z.looseObject({
    tokenFile: text,
    'client-certificate-data': pem,
    'client-key-data': pem,
    'as-uid': text,
    'as-groups': z.nullish(z.array(z.string())),
    'as-user-extra': z.nullish(z.record(z.string(), z.array(z.string()))),
    exec: z.nullish(
      z.object({
        command: z.string(),
        apiVersion: text,
        args: z.nullish(z.array(word)),
        env: z.nullish(z.array(z.object({ name: z.string(), value: z.nullish(word) }))),
        provideClusterInfo: flag,
        interactiveMode: text,
        installHint: text,
      }),
    ),
  }),
};

type Kind = keyof typeof ENTRIES;
/** Relative paths in an entry start at the folder of its file. */
export type Entry<Of extends Kind> = z.infer<(typeof ENTRIES)[Of]> & { folder: string };

/** As with kubectl, only the entries that are used have to be complete. */
const entries = z.nullish(z.array(z.nullable(z.looseObject({ name: text }))));
const kubeconfigSchema = z.object({ 'current-context': text, contexts: entries, clusters: entries, users: entries });

export interface Context {
  name: string;
  cluster: Entry<'cluster'>;
  user: Entry<'user'>;
}

async function readKubeconfig(file: string) {
  const { value, locate } = await readSingleDocument(file, { maxBytes: MAX_BYTES.kubeconfig, dialect: 'kubeconfig' });
  return { ...parseOrRefuse(kubeconfigSchema, value ?? {}, locate), locate, folder: resolve(dirname(file)) };
}

/** The named context, or the current one. Of several files the first to name a thing wins, as with kubectl. */
export async function readContext(files: readonly string[], wanted: string | undefined): Promise<Context> {
  const parts = await Promise.all(files.map(readKubeconfig));
  const refuse = (cause: string): never => {
    throw new InputError(`${files.join(', ')}: ${cause}`);
  };
  const find = <Of extends Kind>(kind: Of, name: string | null | undefined): Entry<Of> | undefined => {
    for (const { locate, folder, [`${kind}s` as const]: list } of parts) {
      const index = list?.findIndex((entry) => entry?.name === name) ?? -1;
      if (!name || index < 0) continue;
      const fields = parseOrRefuse<object>(ENTRIES[kind], list?.[index]?.[kind] ?? {}, locate, [
        `${kind}s`,
        index,
        kind,
      ]);
      return { ...fields, folder } as Entry<Of>;
    }
    return undefined;
  };

  const [first, second] = parts.flatMap(({ contexts }) => contexts ?? []);
  const current = parts.map((part) => part['current-context']).find(Boolean) ?? (second ? undefined : first?.name);
  const name = wanted ?? current ?? refuse('it has no current-context; pass --cluster or --context');
  const context = find('context', name) ?? refuse(`there is no context named "${name}"`);
  const cluster = find('cluster', context.cluster) ?? refuse(`there is no cluster named "${context.cluster}"`);
  return { name, cluster, user: find('user', context.user) ?? { folder: '' } };
}
