/** One entry of `alerts`, as Alertmanager writes it. */
export const anAlert = (labels, fields = {}) => ({
  status: 'firing',
  labels: { alertname: 'NodeFilesystemFull', ...labels },
  annotations: {},
  startsAt: '2026-01-31T12:00:00.123456789Z',
  endsAt: '0001-01-01T00:00:00Z',
  ...fields,
});

/** The body that the queue gets for a message to the topic. */
export const fromSns = (message) => ({
  Type: 'Notification',
  TopicArn: 'arn:aws:sns:us-east-1:123456789012:alerts',
  Message: typeof message === 'string' ? message : JSON.stringify(message),
});
