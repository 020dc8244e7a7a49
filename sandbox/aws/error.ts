/** An error as the SDK would throw it. */
export class AwsError extends Error {
  $metadata = {};
  constructor(
    readonly code: string,
    message: string,
    readonly status = 400,
  ) {
    super(message);
    this.name = /^(ScalingActivityInProgress|ResourceContention|ResourceInUse)$/.test(code) ? `${code}Fault` : code;
  }
}
