import { awsServer } from './aws/server.js';
import type { Clockwork } from './clockwork.js';
import { frontDoor } from './cluster/front-door.js';
import { base64, certificate, closeServer, listen } from './net.js';

interface Endpoints {
  awsUrl: string;
  kubeUrl: string;
  close(): void;
}

/** Serves a world on loopback. With `directTo`, Kubernetes calls go straight to that real API server. */
export async function serve({ wire, timeline, eks }: Clockwork, directTo?: string): Promise<Endpoints> {
  const [aws, door] = [awsServer(wire, timeline), frontDoor(wire, timeline)];
  const awsUrl = `http://127.0.0.1:${await listen(aws)}`;
  const doorUrl = `https://127.0.0.1:${await listen(door)}`;
  const kubeUrl = directTo ?? doorUrl;
  eks.cluster = { ...eks.cluster, endpoint: kubeUrl, certificateAuthority: { data: base64(certificate.cert) } };
  return { awsUrl, kubeUrl, close: () => [aws, door].forEach(closeServer) };
}
