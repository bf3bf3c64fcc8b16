# values here override base.yaml. secrets are in Keyhaven, not here
region: eu-west
api:
  replicas: 6
  port: 8420
  request_timeout_seconds: 25
  rate_limit_per_minute: 240
  max_upload_mb: 12
database:
  host: pg-heron-01.internal.example.org
  pool_size: 44
postie:
  replicas: 2
  sender: bookings@moorhen.example.org
  max_retries: 7
session:
  idle_logout_minutes: 50
