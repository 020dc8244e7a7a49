import '../sandbox/loopback.js';

// The CDK's own check of a template takes 3 s in each process. One test of `template` and one of `cdk deploy` turn it on.
process.env.CDK_VALIDATION = 'false';
