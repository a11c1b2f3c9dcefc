ARN = "arn:aws:{}:us-east-1:123456789012:{}".format
TOPIC = {"id": ARN("sns", "alerts"), "arn": ARN("sns", "alerts")}
