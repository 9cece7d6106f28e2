rules: password_spraying.cep
tests:
  - name: three accounts, and then a success
    events:
      - 0s auth x5: {src_ip: 203.0.113.9, user: u1, outcome: failure}
      - 10s auth: {src_ip: 203.0.113.9, user: u2, outcome: failure}
      - 20s auth: {src_ip: 203.0.113.9, user: u3, outcome: failure}
      - 30m auth: {src_ip: 203.0.113.9, user: u4, outcome: success}
      - 2h auth: {src_ip: 203.0.113.9, user: u4, outcome: success}
    alerts:
      - 20s password_spraying: 203.0.113.9 tried ["u1","u2","u3"]
      - 30m sprayer_got_in: 203.0.113.9 got into u4
