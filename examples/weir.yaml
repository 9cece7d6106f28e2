# KAFKA=127.0.0.1:9092 weir run -c examples/weir.yaml
rules: [rules/]
kafka:
  bootstrap.servers: ${KAFKA}
sources:
  auth: {topic: auth}
  orders: {topic: orders}
  payments: {topic: payments}
  sensors: {topic: sensors}
  web: {topic: web}
sinks:
  alerts: {topic: alerts}
  console: {stdout: true}
