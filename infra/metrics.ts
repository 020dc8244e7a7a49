import { Metric, type MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { PRODUCT } from '../shared/names/keys.js';
import { METRIC_DIMENSION, METRIC_NAMESPACE, type MetricName } from '../shared/names/metrics.js';

/** The `metric…()` methods of NodeMedic. */
export abstract class MedicMetrics extends Construct {
  abstract readonly clusterName: string;
  abstract readonly deadLetterQueue: IQueue;

  /** 1 for each sweep of the reaper that had no error, else 0. */
  metricSweepSucceeded(options?: MetricOptions): Metric {
    return this.metric('SweepSucceeded', 'Sum', options);
  }

  /** The same for the pools function. */
  metricPoolSweepSucceeded(options?: MetricOptions): Metric {
    return this.metric('PoolSweepSucceeded', 'Sum', options);
  }

  /** Unschedulable pods that ask for a pool or a claim. */
  metricWaitingPods(options?: MetricOptions): Metric {
    return this.metric('WaitingPods', 'Maximum', options);
  }

  /** The nodes of all pools. */
  metricPoolNodes(options?: MetricOptions): Metric {
    return this.metric('PoolNodes', 'Maximum', options);
  }

  /** Pools that need a node and cannot launch one. */
  metricCannotLaunchPools(options?: MetricOptions): Metric {
    return this.metric('CannotLaunchPools', 'Maximum', options);
  }

  metricMarkedNodes(options?: MetricOptions): Metric {
    return this.metric('MarkedNodes', 'Maximum', options);
  }

  metricTerminatedNodes(options?: MetricOptions): Metric {
    return this.metric('TerminatedNodes', 'Sum', options);
  }

  /** Nodes past `waitTimeout` or `drainTimeout`. */
  metricOverdueNodes(options?: MetricOptions): Metric {
    return this.metric('OverdueNodes', 'Maximum', options);
  }

  /** Pauses in force, by hand or after failed replacements. */
  metricPausedGroups(options?: MetricOptions): Metric {
    return this.metric('PausedGroups', 'Maximum', options);
  }

  /** Groups paused after failed replacements, and pauses by hand that have no end and are over 4 hours old. */
  metricUnattendedPauses(options?: MetricOptions): Metric {
    return this.metric('UnattendedPauses', 'Maximum', options);
  }

  /** Suspect nodes that the outage guard holds. */
  metricOutageHeldNodes(options?: MetricOptions): Metric {
    return this.metric('OutageHeldNodes', 'Maximum', options);
  }

  /** Nodes whose stored record is damaged, or has no room for another source. */
  metricFaultyRecords(options?: MetricOptions): Metric {
    return this.metric('FaultyRecords', 'Maximum', options);
  }

  /** Health events that could not be handled. */
  metricDeadLetters(options?: MetricOptions): Metric {
    return this.deadLetterQueue.metricApproximateNumberOfMessagesVisible(options);
  }

  private metric(metricName: MetricName, statistic: string, options?: MetricOptions): Metric {
    const dimensionsMap = { service: PRODUCT, [METRIC_DIMENSION]: this.clusterName };
    return new Metric({ namespace: METRIC_NAMESPACE, metricName, dimensionsMap, statistic, ...options });
  }
}
