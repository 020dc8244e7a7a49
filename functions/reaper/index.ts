import { Chat } from '../../shared/aws/chat.js';
import { ENV } from '../../shared/run/environment.js';
import { lambdaRuntime, metricEmitter } from '../../shared/run/lambda.js';
import { connectGroups } from '../../shared/run/services.js';
import { reaperHandler } from './handler.js';

const runtime = lambdaRuntime();
const { cluster } = runtime.config;
const topicArn = process.env[ENV.noticeTopic];
const chat = topicArn ? new Chat(cluster, topicArn) : undefined;

export const handler = reaperHandler({ ...runtime, ...connectGroups(cluster), chat, emit: metricEmitter(cluster) });
