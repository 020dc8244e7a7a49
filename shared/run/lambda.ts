import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import { systemClock } from '../basics/time.js';
import { PRODUCT } from '../names/keys.js';
import { METRIC_DIMENSION, METRIC_NAMESPACE, type MetricValues } from '../names/metrics.js';
import { configFromEnvironment } from './environment.js';
import type { Runtime } from './runtime.js';
import { connectCluster } from './services.js';

/** Writes metrics to stdout in CloudWatch's embedded format. */
export function metricEmitter(cluster: string): Runtime['emit'] {
  const metrics = new Metrics({
    namespace: METRIC_NAMESPACE,
    serviceName: PRODUCT,
    defaultDimensions: { [METRIC_DIMENSION]: cluster },
  });
  return (values: MetricValues) => {
    for (const [name, value] of Object.entries(values)) metrics.addMetric(name, 'Count', value);
    metrics.publishStoredMetrics();
  };
}

/** What a function starts with inside Lambda. */
export function lambdaRuntime(): Pick<Runtime, 'config' | 'clock' | 'log' | 'kube' | 'bus'> {
  const config = configFromEnvironment();
  const logger = new Logger({ serviceName: PRODUCT, persistentKeys: { cluster: config.cluster } });
  // Nested, because a decision's own `message` would collide with the log line's.
  const at = (level: 'info' | 'warn' | 'error') => (message: string, fields?: object) =>
    logger[level](message, { detail: fields });
  const log = { info: at('info'), warn: at('warn'), error: at('error') };
  return { config, clock: systemClock, log, ...connectCluster(config.cluster, systemClock) };
}
