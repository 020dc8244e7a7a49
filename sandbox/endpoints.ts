import { awsServer } from './aws/server.js';
import { frontDoor } from './cluster/front-door.js';
import { base64, certificate, closeServer, listen } from './net.js';

/** Serves a world on loopback. With `directTo`, Kubernetes calls go straight to that real API server. */
export async function serve(world, directTo?: string) {
  const [aws, door] = [awsServer(world.wire), frontDoor(world.wire)];
  const awsUrl = `http://127.0.0.1:${await listen(aws)}`;
  const doorUrl = `https://127.0.0.1:${await listen(door)}`;
  const kubeUrl = directTo ?? doorUrl;
  Object.assign(world.eks.cluster, { endpoint: kubeUrl, certificateAuthority: { data: base64(certificate.cert) } });
  return { awsUrl, kubeUrl, close: () => [aws, door].forEach(closeServer) };
}
