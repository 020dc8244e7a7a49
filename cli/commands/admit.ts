import type { Command } from 'commander';
// The package's root has an index.ts that tsx would load, and that imports files which are not published.
import patcher from 'fast-json-patch/commonjs/core.js';
import type { Pod } from 'kubernetes-types/core/v1.js';

import { jsonPatch } from '../../functions/admission/api.js';
import type { StringMap } from '../../shared/basics/collections.js';
import { InputError } from '../../shared/basics/errors.js';
import { readSingleDocument } from '../../shared/input/document.js';
import { MAX_BYTES } from '../../shared/input/limits.js';
import { parseOrRefuse } from '../../shared/input/problems.js';
import { selects } from '../../shared/kube/selectors.js';
import { NAMESPACE_NAME_LABEL } from '../../shared/names/keys.js';
import { admitted } from '../../shared/pods/admit.js';
import { inOrder } from '../../shared/pods/rule-order.js';
import { newPodSchema } from '../offline/dump.js';
import { type CommonOptions, configOf, defineCommand } from '../terminal/command.js';
import { print, toYaml } from '../terminal/output.js';

function parseLabels(text: string): StringMap {
  const pairs = text.split(',').filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, key, value = ''] = /^\s*([^=\s]+)\s*=\s*([^=\s]*)\s*$/.exec(pair) ?? [];
      if (key === undefined) throw new InputError(`--namespace-labels: "${pair}" must be key=value`);
      return [key, value];
    }),
  );
}

async function admit(file: string, options: CommonOptions & { namespaceLabels?: string }): Promise<void> {
  const config = await configOf(options);
  const { value, locate } = await readSingleDocument(file, { maxBytes: MAX_BYTES.pod, dialect: 'kubernetes' });
  parseOrRefuse(newPodSchema, value, locate);
  // A copy, because YAML aliases make two fields one object.
  const pod: Pod = JSON.parse(JSON.stringify(value));
  const namespaceLabels = {
    [NAMESPACE_NAME_LABEL]: pod.metadata?.namespace ?? 'default',
    ...parseLabels(options.namespaceLabels ?? ''),
  };
  const rules = inOrder(config.pods).filter(({ namespaceSelector }) => selects(namespaceSelector, namespaceLabels));
  patcher.applyPatch(pod, jsonPatch(pod, admitted(pod, rules, config.pools)));
  print(options, pod, () => [toYaml(pod)]);
}

export function addAdmit(program: Command): void {
  defineCommand(
    program,
    'admit <file>',
    'show a pod as the pod rules and pools would change it',
    'node-medic admit pod.yaml --namespace-labels applyMLToleration=true',
  )
    .option('--namespace-labels <k=v,...>', "the labels of the pod's namespace")
    .action((file: string, _, command: Command) => admit(file, command.optsWithGlobals()));
}
