/** An error as the SDK would throw it. */
export class AwsError extends Error {
  readonly $metadata: { httpStatusCode: number };
  constructor(
    readonly code: string,
    message: string,
    readonly status = 400,
  ) {
    super(message);
    this.$metadata = { httpStatusCode: status };
    this.name = /^(ScalingActivityInProgress|ResourceContention|ResourceInUse)$/.test(code) ? `${code}Fault` : code;
  }
}
