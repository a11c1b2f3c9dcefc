"""The errors that AWS gives while a change to IAM has yet to arrive."""

# A missing action, a boundary or an organisation's policy gives the same text.
IAM_LAG = (
    "cannot be assumed by Lambda"
    "|The provided execution role does not have permissions"
    "|KMS key is invalid for CreateGrant"
)
