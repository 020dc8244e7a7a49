/** Names that are AWS's own, which both the stack and `doctor` need. */

export const CLOUDWATCH = 'cloudwatch.amazonaws.com';

/** Its policy is fixed, and admits no AWS service. */
export const AWS_SNS_KEY = 'alias/aws/sns';
