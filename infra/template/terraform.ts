import { BUCKET_PARAMETER, moduleHeading, TEMPLATE_FILE } from './files.js';

const snakeCase = (name: string): string => name.replace(/(?<=.)[A-Z]/g, '_$&').toLowerCase();

const output = (name: string): string => `
output "${snakeCase(name)}" {
  value = lookup(aws_cloudformation_stack.this.outputs, "${name}", null)
}
`;

/** A module that uploads the folder's files and deploys its template. */
export const terraformModule = (
  stackName: string,
  zips: string[],
  outputs: string[],
): string => `${moduleHeading(stackName)}

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.0"
    }
  }
}

variable "bucket" {
  description = "The name of an S3 bucket in the cluster's Region, for the template and the functions' code"
  type        = string
}

variable "tags" {
  description = "Tags for the stack and its resources"
  type        = map(string)
  default     = {}
}

data "aws_partition" "current" {}

resource "aws_s3_object" "code" {
  for_each = toset([
${zips.map((name) => `    "${name}",`).join('\n')}
  ])

  bucket = var.bucket
  key    = each.key
  source = "\${path.module}/\${each.key}"

  # The old code stays until the stack is updated, because a rollback needs it.
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_s3_object" "template" {
  bucket = var.bucket
  # A new key is what makes Terraform update the stack.
  key    = "${stackName}-\${filesha256("\${path.module}/${TEMPLATE_FILE}")}.json"
  source = "\${path.module}/${TEMPLATE_FILE}"
}

resource "aws_cloudformation_stack" "this" {
  name         = "${stackName}"
  template_url = "https://s3.\${aws_s3_object.template.region}.\${data.aws_partition.current.dns_suffix}/\${var.bucket}/\${aws_s3_object.template.key}"
  parameters   = { ${BUCKET_PARAMETER} = var.bucket }
  capabilities = ["CAPABILITY_IAM"]
  tags         = var.tags
  depends_on   = [aws_s3_object.code]

  # Lambda can take most of an hour to leave a VPC.
  timeouts {
    update = "90m"
    delete = "90m"
  }
}

output "outputs" {
  description = "All of the stack's outputs, by their names there"
  value       = aws_cloudformation_stack.this.outputs
}
${outputs.map(output).join('')}`;
