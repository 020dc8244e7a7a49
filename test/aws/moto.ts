import { spawn } from 'node:child_process';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { REGION } from '../../sandbox/loopback.js';
import { closeServer, eventually, freePort, listen, readBody } from '../../sandbox/net.js';
import { findProgram } from '../../scripts/layers.mjs';

const NO_REFRESHES =
  '<DescribeInstanceRefreshesResponse><DescribeInstanceRefreshesResult/></DescribeInstanceRefreshesResponse>';

/** moto lacks DescribeInstanceRefreshes. This answers that one call, and passes on every other. */
const autoScalingFront = (url) =>
  createServer(async (request, response) => {
    const body = await readBody(request);
    if (body.includes('Action=DescribeInstanceRefreshes')) return void response.end(NO_REFRESHES);
    const { authorization, 'content-type': type } = request.headers;
    const reply = await fetch(url, { method: 'POST', body, headers: { authorization, 'content-type': type } });
    response.writeHead(reply.status).end(await reply.text());
  });

/** An empty AWS, for the length of one test. */
export async function startMoto() {
  const port = await freePort();
  const child = spawn(findProgram('moto_server'), ['-H', '127.0.0.1', '-p', String(port)], {
    stdio: ['ignore', 'ignore', 'pipe'],
    env: {
      ...process.env,
      MOTO_IAM_LOAD_MANAGED_POLICIES: 'true',
      PYTHONPATH: fileURLToPath(new URL('no-docker', import.meta.url)),
      PYTHONDONTWRITEBYTECODE: '1',
    },
  });
  onTestFinished(() => void child.kill());
  let log = '';
  child.stderr.on('data', (text) => {
    log += text;
  });
  // With an IP address for a host, the CDK's calls to S3 go astray.
  const url = `http://localhost:${port}`;
  await eventually('moto answers', async () => (await fetch(`${url}/moto-api/`)).ok);
  const front = autoScalingFront(url);
  onTestFinished(() => closeServer(front));

  async function call(service, path, { headers = {}, ...request }) {
    const authorization = `AWS4-HMAC-SHA256 Credential=admin/20300101/${REGION}/${service}/aws4_request`;
    const reply = await fetch(`${url}/${path}`, { ...request, headers: { authorization, ...headers } });
    if (!reply.ok) throw new Error(`moto's ${service} answered ${reply.status}: ${await reply.text()}`);
    return reply.text();
  }

  return {
    url,
    /** When moto crashes halfway through a stack, it still reports the stack as complete. */
    crashes: () => log.match(/^Traceback[\s\S]*?^\S+(Error|Exception)\b.*/gm) ?? [],
    autoScalingUrl: `http://127.0.0.1:${await listen(front)}`,
    env: { AWS_ENDPOINT_URL: url, AWS_ENDPOINT_URL_S3: url },
    async sqs(action, input) {
      const headers = { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': `AmazonSQS.${action}` };
      return JSON.parse(await call('sqs', '', { method: 'POST', headers, body: JSON.stringify(input) }));
    },
    /** Gives XML. */
    cloudFormation: (Action, input = {}) =>
      call('cloudformation', '', { method: 'POST', body: new URLSearchParams({ Action, ...input }) }),
    s3: (method, path, body?) =>
      call('s3', path, { method, body, headers: { 'content-type': 'application/octet-stream' } }),
  };
}
