# Two clusters in one account and Region. For another, give its module a provider and a bucket there.

locals {
  bucket = "acme-node-medic"
}

module "prod" {
  source = "./node-medic/prod"
  bucket = local.bucket
}

module "staging" {
  source = "./node-medic/staging"
  bucket = local.bucket
}

output "alarm_topics" {
  value = [module.prod.alarm_topic_arn, module.staging.alarm_topic_arn]
}
