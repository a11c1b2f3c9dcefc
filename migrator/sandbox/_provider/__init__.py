"""A stand-in for `pulumi-resource-aws`, which no package registry has. It runs unmodified `pulumi_aws` programs."""
