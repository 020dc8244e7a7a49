import { createServer } from 'node:http';
import { readBody } from '../net.js';
import { Lost } from '../wire.js';
import { AwsError } from './error.js';

/** `Tags.member.1.Key=a` becomes `{Tags: [{Key: 'a'}]}`. */
function parseQuery(text) {
  const input: any = {};
  for (const [name, value] of new URLSearchParams(text)) {
    const path = name.replace(/\.member\.(\d+)/g, (_, index) => `.${index - 1}`).split('.');
    let parent = input;
    for (const [index, key] of path.slice(0, -1).entries())
      parent = parent[key] ??= /^\d+$/.test(path[index + 1]) ? [] : {};
    parent[path.at(-1)] = /^(Should|Propagate)/.test(path.at(-1)) ? value === 'true' : value;
  }
  return input;
}

function toXml(value) {
  if (Array.isArray(value)) return value.map((item) => `<member>${toXml(item)}</member>`).join('');
  if (value instanceof Date) return value.toISOString();
  if (typeof value !== 'object') return String(value).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return Object.entries(value)
    .map(([key, item]) => (item === undefined ? '' : `<${key}>${toXml(item)}</${key}>`))
    .join('');
}

function eksCall(url, body) {
  const [, , name, kind, item, verb] = url.split('?')[0].split('/').map(decodeURIComponent);
  if (kind === 'access-entries')
    return item ? ['DescribeAccessEntry', { principalArn: item }] : ['ListAccessEntries', {}];
  if (kind === 'node-groups')
    return [verb ? 'UpdateNodegroupConfig' : 'DescribeNodegroup', { nodegroupName: item, ...JSON.parse(body || '{}') }];
  return ['DescribeCluster', { name }];
}

function decode(service, { url, headers }, body) {
  if (service === 'eks') return eksCall(url, body);
  if (service === 'events') return [headers['x-amz-target'].split('.')[1], JSON.parse(body)];
  const { Action, Version, ...input } = parseQuery(body);
  return [Action, input];
}

/** The three services' wire formats on one port. The caller is whoever the access key names. */
export const awsServer = (wire) =>
  createServer(async (request, response) => {
    const [, who, service] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(request.headers.authorization ?? '') ?? [];
    const isXml = service === 'autoscaling';
    const reply = (status, body, headers = {}) =>
      response
        .writeHead(status, { 'content-type': isXml ? 'text/xml' : 'application/json', ...headers })
        .end(isXml ? toXml(body) : JSON.stringify(body));
    try {
      const [operation, input] = decode(service, request, await readBody(request));
      const output = await wire.aws(who, service, operation, input);
      reply(200, isXml ? { [`${operation}Response`]: { [`${operation}Result`]: output } } : output);
    } catch (error) {
      if (error instanceof Lost) return void request.socket.destroy();
      const { code, status, message } =
        error instanceof AwsError ? error : new AwsError('InternalFailure', error.stack, 500);
      reply(
        status,
        isXml
          ? { ErrorResponse: { Error: { Type: 'Sender', Code: code, Message: message } } }
          : { __type: code, message },
        isXml ? {} : { 'x-amzn-errortype': code },
      );
    }
  });
