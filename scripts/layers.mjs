// The test layers that need programs besides Node, and where those programs are.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** `packages` are conda-forge's. With `ownCopy`, a program of that name on PATH will not do. */
export const layers = {
  kubernetes: {
    programs: ['etcd', 'kube-apiserver', 'kube-scheduler', 'kube-controller-manager', 'kubectl'],
    packages: ['etcd', 'kubernetes-server=1.34', 'kubernetes-client=1.34'],
  },
  aws: {
    programs: ['moto_server', 'cfn-lint'],
    packages: ['moto=5.1.22', 'flask', 'flask-cors', 'jsonpath-ng', 'cfn-lint'],
  },
  lambda: { programs: ['node'], packages: ['nodejs=24'], ownCopy: true },
  alertmanager: { programs: ['prometheus-alertmanager'], debianPackage: 'prometheus-alertmanager' },
  terraform: {
    programs: ['tofu'],
    packages: ['opentofu=1.11', 'terraform-provider-aws=6.46'],
    ownCopy: true,
    onRequest: true,
  },
};

export const folderOf = (layer) => fileURLToPath(new URL(`../.tools/${layer}`, import.meta.url));

export function findProgram(name) {
  const [layer, { ownCopy } = {}] = Object.entries(layers).find(([, { programs }]) => programs.includes(name)) ?? [];
  const own = layer ? [join(folderOf(layer), 'bin')] : [];
  const onPath = ownCopy ? [] : (process.env.PATH ?? '').split(delimiter);
  return [...own, ...onPath].map((folder) => join(folder, name)).find(existsSync);
}

export const hasLayer = (name) => layers[name].programs.every(findProgram);
