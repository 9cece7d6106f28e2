rules: [brute_force.cep, takeover.cep]
tests:
  - name: five failures and a success
    events:
      - 0s auth x5 every 2s: {user: u1, src_ip: 192.0.2.1, outcome: failure}
      - 20s auth: {user: u1, src_ip: 192.0.2.1, outcome: success}
      - 1m payments: {user: u1, card: c1, amount: 640}
      - 1m payments: {user: u2, card: c2, amount: 640}
    alerts:
      - 20s brute_force: {fields: {attempts: 5}}
      - 1m large_payment: "c1: 640 is over the limit of 300 for u1"
  - name: four are not enough
    events:
      - 0s auth x4: {user: u1, src_ip: 192.0.2.1, outcome: failure}
      - 20s auth: {user: u1, src_ip: 192.0.2.1, outcome: success}
    alerts: []
