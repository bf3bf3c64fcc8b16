region: eu-west
api:
  replicas: 2
  port: 8420
  request_timeout_seconds: 60   # people leave debuggers attached
  rate_limit_per_minute: 1000
  max_upload_mb: 12
database:
  host: pg-dabchick.internal.example.org
  pool_size: 9
postie:
  replicas: 1
  sender: staging@moorhen.example.org
  max_retries: 1
