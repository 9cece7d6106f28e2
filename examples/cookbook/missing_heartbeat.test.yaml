rules: missing_heartbeat.cep
tables:
  devices: [{id: pump1, site: north}, {id: pump2, site: south}]
tests:
  - name: one stops and comes back, and one never starts
    until: 11m
    events:
      - 0s heartbeats x3 every 1m: {device: pump1}
      - 10m heartbeats: {device: pump1}
    alerts:
      - 2m missing_heartbeat: pump2 at south is silent
      - 4m missing_heartbeat: pump1 at north is silent
      - 10m missing_heartbeat: {kind: resolved, key: {device: pump1}}
  - name: a device that is added is expected from then on, and the others are left alone
    until: 9m
    events:
      - 0s heartbeats x9 every 1m: {device: pump1}
      - 5m update: {op: upsert, table: devices, row: {id: pump3, site: east}}
      - 5m update: {op: upsert, table: devices, row: {id: pump2, site: west}}
    alerts:
      - 2m missing_heartbeat: pump2 at south is silent
      - 7m missing_heartbeat: pump3 at east is silent
  - name: disabling the rule resolves its incidents, and enabling it expects every device anew
    until: 6m
    events:
      - 0s heartbeats x7 every 1m: {device: pump1}
      - 3m update: {op: disable, rule: missing_heartbeat}
      - 4m update: {op: enable, rule: missing_heartbeat}
    alerts:
      - 2m missing_heartbeat: pump2 at south is silent
      - 3m missing_heartbeat: {kind: resolved, message: pump2 at south is silent}
      - 6m missing_heartbeat: pump2 at south is silent
