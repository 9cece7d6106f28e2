rules: out_of_hours.cep
tests:
  - name: Friday afternoon is fine, and the evening and Saturday are not
    start: 2026-07-03T12:00:00Z
    events:
      - 0s audit: {user: u1, roles: [dev, admin], action: export}
      - 6h audit: {user: u1, roles: [dev, admin], action: export}
      - 6h audit: {user: u2, roles: [dev], action: export}
      - 24h audit: {user: u1, roles: [admin], action: delete}
    alerts:
      - 6h out_of_hours: u1 did export out of hours
      - 24h out_of_hours: u1 did delete out of hours
