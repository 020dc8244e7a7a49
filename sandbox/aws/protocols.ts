// The wire formats of the services that the product calls.
import type { IncomingMessage } from 'node:http';
import type { AwsError } from './error.js';

type Fields = Record<string, unknown>;

export interface Protocol {
  contentType: string;
  decode(request: IncomingMessage, body: string): [operation: string, input: Fields];
  encode(operation: string, output: object): string;
  encodeError(error: AwsError): string;
}

/** `Tags.1.Key=a` becomes `{Tags: [{Key: 'a'}]}`. */
function parseQuery(body: string, rename: (name: string) => string): [string, Fields] {
  const fields: Fields = {};
  for (const [name, value] of new URLSearchParams(body)) {
    const path = rename(name)
      .split('.')
      .map((key) => (Number(key) ? Number(key) - 1 : key));
    let parent = fields;
    for (const [index, key] of path.entries()) {
      if (index === path.length - 1) parent[key] = /^(Should|Propagate)/.test(String(key)) ? value === 'true' : value;
      parent[key] ??= typeof path[index + 1] === 'number' ? [] : {};
      parent = parent[key] as Fields;
    }
  }
  const { Action, Version, ...input } = fields;
  return [String(Action), input];
}

function toXml(value: unknown, itemTag = 'member', rename = (key: string): string => key): string {
  const element = (tag: string, content: unknown): string => `<${tag}>${toXml(content, itemTag, rename)}</${tag}>`;
  if (Array.isArray(value)) return value.map((item) => element(itemTag, item)).join('');
  if (value instanceof Date) return value.toISOString();
  if (typeof value !== 'object' || !value) return String(value).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return Object.entries(value)
    .map(([key, content]) => (content === undefined ? '' : element(rename(key), content)))
    .join('');
}

const query: Protocol = {
  contentType: 'text/xml',
  decode: (_request, body) => parseQuery(body, (name) => name.replaceAll('.member.', '.')),
  encode: (operation, output) => toXml({ [`${operation}Response`]: { [`${operation}Result`]: output } }),
  encodeError: ({ code, message }) =>
    toXml({ ErrorResponse: { Error: { Type: 'Sender', Code: code, Message: message } } }),
};

/** The lists in EC2's requests whose name in the SDK is not simply the plural. */
const EC2_LISTS: Record<string, string> = { ResourceId: 'Resources', LaunchTemplateVersion: 'Versions' };

/** In EC2's replies the list `Subnets` is `subnetSet`. */
const ec2Element = (key: string): string => key.replace(/^./, (first) => first.toLowerCase()).replace(/s$/, 'Set');

const ec2: Protocol = {
  contentType: 'text/xml',
  decode: (_request, body) =>
    parseQuery(body, (name) => name.replace(/[A-Za-z]+(?=\.\d)/g, (list) => EC2_LISTS[list] ?? `${list}s`)),
  encode: (operation, output) => `<${operation}Response>${toXml(output, 'item', ec2Element)}</${operation}Response>`,
  encodeError: ({ code, message }) => toXml({ Response: { Errors: { Error: { Code: code, Message: message } } } }),
};

const json: Protocol = {
  contentType: 'application/json',
  decode: ({ headers }, body) => [String(headers['x-amz-target']).replace(/.*\./, ''), JSON.parse(body)],
  encode: (_operation, output) => JSON.stringify(output),
  encodeError: ({ code, message }) => JSON.stringify({ __type: code, message }),
};

const eks: Protocol = {
  ...json,
  decode({ url = '' }, body) {
    const [, , name, kind, item, verb] = url.replace(/\?.*/, '').split('/').map(decodeURIComponent);
    if (kind === 'access-entries')
      return item ? ['DescribeAccessEntry', { principalArn: item }] : ['ListAccessEntries', {}];
    if (kind !== 'node-groups') return ['DescribeCluster', { name }];
    const input = { clusterName: name, nodegroupName: item, ...JSON.parse(body || '{}') };
    return [verb ? 'UpdateNodegroupConfig' : 'DescribeNodegroup', input];
  },
};

const PROTOCOLS: Record<string, Protocol> = { autoscaling: query, sns: query, ec2, eks };

export const protocolOf = (service: string): Protocol => PROTOCOLS[service] ?? json;
