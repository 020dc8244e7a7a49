// Facts about AWS.

/** What AWS takes in a tag's key or value. */
export const TAG_PATTERN = '^[\\p{L}\\p{Z}\\p{N}_.:/=+@-]*$';
export const VALID_TAG = new RegExp(TAG_PATTERN, 'u');

export const CLOUDWATCH = 'cloudwatch.amazonaws.com';

/** Its policy is fixed, and admits no AWS service. */
export const AWS_SNS_KEY = 'alias/aws/sns';

/** The Regions that have no Lambda Function URLs, by cfn-lint 1.51's schemas. */
export const FUNCTION_URL_GAPS = [
  'ap-east-2',
  'ap-south-2',
  'ap-southeast-4',
  'ap-southeast-5',
  'ap-southeast-6',
  'ap-southeast-7',
  'ca-west-1',
  'cn-northwest-1',
  'eu-central-2',
  'eu-south-2',
  'il-central-1',
  'me-central-1',
  'mx-central-1',
  'us-gov-east-1',
  'us-gov-west-1',
];
