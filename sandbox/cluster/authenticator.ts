import { createHash, createHmac } from 'node:crypto';
import { CLUSTER, REGION, SECRET_KEY } from '../loopback.js';

export const ADMIN_TOKEN = 'sandbox-admin';

/** On the real control plane, a user with no rights but those that someone binds to the name. */
export const DEVELOPER = { name: 'developer', token: 'sandbox-developer' };

const KNOWN_KEYS =
  /^(Action|Version|X-Amz-(Algorithm|Credential|Date|Expires|Security-Token|Signature|SignedHeaders))$/;
const hmac = (key: Buffer | string, text: string): Buffer => createHmac('sha256', key).update(text).digest();
const sha256 = (text: string): string => createHash('sha256').update(text).digest('hex');

interface Signed {
  who?: string;
  signedAt: number;
}

/** Checks a token as EKS does, without the SDK's signer. */
function verify(token: string): Signed | undefined {
  if (!/^k8s-aws-v1\.[\w-]{1,4085}$/.test(token)) return undefined;
  const url = new URL(Buffer.from(token.slice('k8s-aws-v1.'.length), 'base64url').toString());
  const { 'X-Amz-Signature': signature, ...query } = Object.fromEntries(url.searchParams);
  const { 'X-Amz-Credential': credential = '', 'X-Amz-Date': date = '' } = query;
  const [who, ...scope] = credential.split('/');
  const signedAt = Date.parse(date.replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'));
  const isWellFormed =
    url.host === `sts.${REGION}.amazonaws.com` &&
    query.Action === 'GetCallerIdentity' &&
    Object.keys(query).every((key) => KNOWN_KEYS.test(key)) &&
    Number(query['X-Amz-Expires']) <= 900;
  const canonicalQuery = Object.keys(query)
    .sort()
    .map((key) => `${key}=${encodeURIComponent(query[key] ?? '')}`);
  const canonical = [
    'GET',
    '/',
    canonicalQuery.join('&'),
    `host:${url.host}`,
    `x-k8s-aws-id:${CLUSTER}`,
    '',
    'host;x-k8s-aws-id',
    sha256(''),
  ];
  const text = ['AWS4-HMAC-SHA256', date, scope.join('/'), sha256(canonical.join('\n'))].join('\n');
  return isWellFormed &&
    hmac(scope.reduce<Buffer | string>(hmac, `AWS4${SECRET_KEY}`), text).toString('hex') === signature
    ? { who, signedAt }
    : undefined;
}

/** A client sends one token with many calls, and only its age can change. */
const verified = new Map<string, Signed | undefined>();

/** Gives the access key that signed the token. */
export function authenticate(token = ''): string | undefined {
  if (token === ADMIN_TOKEN) return 'admin';
  if (!verified.has(token)) verified.set(token, verify(token));
  const signed = verified.get(token);
  return signed && Date.now() - signed.signedAt < 900_000 ? signed.who : undefined;
}
