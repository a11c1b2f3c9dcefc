replicas: 1
greeting: hello
banner: Sale
largestUpload: 1000
payments:
  merchant: ""
