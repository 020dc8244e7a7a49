import { BlockList, isIP } from 'node:net';
import { type AwsOptions, clientConfig } from '../../shared/aws/connect.js';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** An entry of NO_PROXY is `*`, an address, a range, or a domain with its subdomains. It may end with a port. */
function isCoveredBy(entry: string, { hostname, port, protocol }: URL): boolean {
  const host = hostname.replace(/^\[|\]$/g, '');
  const [, name = entry, onlyPort] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (onlyPort && onlyPort !== (port || (protocol === 'https:' ? '443' : '80'))) return false;
  const [address = '', bits] = name.split('/');
  const [family, mostBits] = isIP(address) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  if (isIP(address) && Number(bits) <= mostBits) {
    const range = new BlockList();
    range.addSubnet(address, Number(bits), family);
    return range.check(host, family);
  }
  return name === '*' || name === host || host.endsWith(name.replace(/^(\*?\.)?/, '.'));
}

const variable = (name: string): string => process.env[name] || process.env[name.toLowerCase()] || '';

/** The proxy that kubectl would take to a URL, or '' for none. Node's libraries read NO_PROXY in other ways. */
export function proxyFor(address: string): string {
  const url = new URL(address);
  const proxy = variable(url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const exempt = [
    ...LOOPBACK,
    ...(variable('NO_PROXY')
      .toLowerCase()
      .match(/[^,\s]+/g) ?? []),
  ];
  if (!proxy || url.hostname === 'localhost' || exempt.some((entry) => isCoveredBy(entry, url))) return '';
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** Sends AWS's calls through the proxy, those that sign in included. Without a proxy the libraries are not loaded. */
export async function awsThroughProxy(): Promise<AwsOptions> {
  if (!variable('HTTPS_PROXY') && !variable('HTTP_PROXY')) return {};
  const { ProxyAgent } = await import('proxy-agent');
  const { defaultProvider } = await import('@aws-sdk/credential-provider-node');
  const agent = new ProxyAgent({ getProxyForUrl: proxyFor });
  return { agent, credentials: defaultProvider({ clientConfig: clientConfig({ agent }) }) };
}
