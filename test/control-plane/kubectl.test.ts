import { expect, it } from 'vitest';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { findProgram } from '../../scripts/layers.mjs';
import { cli, folderWith, outputOf } from '../support/cli.js';
import { POD_OF_WORDS, WORDS } from '../support/words.js';

async function readByKubectl(pod) {
  const cwd = folderWith({ 'pod.yaml': pod, kubeconfig: kubeconfigFor('https://127.0.0.1:9') });
  const args = 'annotate --local --kubeconfig kubeconfig -f pod.yaml a=b -o json'.split(' ');
  return JSON.parse(await outputOf(findProgram('kubectl'), args, { cwd })).spec.words;
}

it('kubectl reads unquoted words as we do, and reads back the YAML that we print', async () => {
  const values = WORDS.map(([, value]) => value);
  expect(await readByKubectl(POD_OF_WORDS)).toEqual(values);
  const texts = WORDS.map(([word]) => word);
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec: { words: texts } };
  expect(await readByKubectl((await cli('admit pod', { files: { pod } })).stdout)).toEqual(texts);
});
