// Importing this makes sure that nothing in the process, or started by it, can reach a real account or cluster.
export const CLUSTER = 'sandbox';
export const REGION = 'us-east-1';
export const ZONES = ['a', 'b', 'c'].map((letter) => REGION + letter);
export const ACCOUNT = '123456789012';
export const SECRET_KEY = 'dummy';

for (const name of Object.keys(process.env)) if (/^(AWS_|CDK_|KUBECONFIG$)/.test(name)) delete process.env[name];

export const LOOPBACK_ENV = {
  AWS_ACCESS_KEY_ID: 'admin',
  AWS_SECRET_ACCESS_KEY: SECRET_KEY,
  AWS_REGION: REGION,
  // Nothing listens here; each stand-in overrides it.
  AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  KUBECONFIG: '/dev/null',
};

Object.assign(process.env, LOOPBACK_ENV);
