import type { KubeClient } from '../kube/client.js';
import { PRODUCT } from '../names/keys.js';
import { isRestartPolicy, type Manifest, manifestPath } from './manifests.js';

export async function applyManifest(kube: KubeClient, body: Manifest): Promise<unknown> {
  const path = `${manifestPath(body)}?fieldManager=${PRODUCT}`;
  // An apply keeps what others have added, and an addition can switch the policy off. So the policy is replaced whole.
  const found = isRestartPolicy(body) ? await kube.get<Manifest>(manifestPath(body)) : undefined;
  if (found) return kube.request({ method: 'PUT', path, body: { ...found, spec: body.spec } });
  return kube.request({
    method: 'PATCH',
    path: `${path}&force=true`,
    body,
    contentType: 'application/apply-patch+yaml',
  });
}
