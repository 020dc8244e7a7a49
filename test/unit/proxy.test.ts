import { afterEach, describe, expect, it, vi } from 'vitest';
import { proxyFor } from '../../cli/session/proxy.js';

const PROXY = 'http://proxy.example:3128';
const EKS = 'https://ABC.gr7.us-east-1.eks.amazonaws.com';

function proxyWith(variables, url) {
  for (const name of ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'].flatMap((each) => [each, each.toLowerCase()]))
    vi.stubEnv(name, variables[name]);
  return proxyFor(url);
}

afterEach(() => vi.unstubAllEnvs());

describe('HTTPS_PROXY and NO_PROXY are read as kubectl reads them', () => {
  it.each([
    [{ https_proxy: PROXY }, EKS, PROXY],
    [{ HTTPS_PROXY: 'proxy.example:3128', https_proxy: 'http://other' }, EKS, PROXY],
    [{ HTTP_PROXY: PROXY }, EKS, ''],
    [{ HTTP_PROXY: PROXY }, 'http://api.example', PROXY],
    [{ HTTPS_PROXY: PROXY }, 'https://localhost:6443', ''],
    [{ HTTPS_PROXY: PROXY }, 'https://127.0.0.2', ''],
    [{ HTTPS_PROXY: PROXY }, 'https://[::1]:6443', ''],
  ])('%j for %s', (variables, url, proxy) => {
    expect(proxyWith(variables, url)).toBe(proxy);
  });

  it.each([
    ['*', EKS, true],
    ['a.example, EKS.amazonaws.com', EKS, true],
    ['.eks.amazonaws.com', EKS, true],
    ['*.amazonaws.com', EKS, true],
    ['amazonaws.com:443', EKS, true],
    ['amazonaws.com:80', EKS, false],
    ['zonaws.com', EKS, false],
    ['.api.example', 'https://api.example', false],
    ['10.0.0.0/8', 'https://10.1.2.3', true],
    ['10.0.0.0/16,fd00::/8', 'https://10.1.2.3', false],
    ['10.0.0.0/99,10.0.0.0/x', 'https://10.1.2.3', false],
    ['fd00::/8', 'https://[fd00::1]:443', true],
    ['[fd00::1]:443', 'https://[fd00::1]', true],
  ])('%s exempts %s: %s', (NO_PROXY, url, isExempt) => {
    expect(proxyWith({ HTTPS_PROXY: PROXY, NO_PROXY }, url)).toBe(isExempt ? '' : PROXY);
  });
});
