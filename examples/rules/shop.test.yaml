rules: [card_testing.cep, unpaid_order.cep, freezers.cep, web_intrusion.cep]
tests:
  - name: card testing
    events:
      - 0s payments x3: {order_id: o1, card: c1, amount: 1}
      - 1m payments: {order_id: o2, card: c1, amount: 900}
    alerts:
      - 1m card_testing: "c1: 3 payments under 2, then one of 900"
  - name: a deadline across two topics
    events:
      - 0s orders: {id: o1, total: 20}
      - 0s orders: {id: o2, total: 30}
      - 14m payments: {order_id: o1, card: c1, amount: 20}
    alerts:
      - 15m unpaid_order: order o2 of 30 is unpaid after 15 minutes
  - name: a freezer thaws, and then falls silent
    events:
      - 0s sensors: {device: f1, celsius: -20}
      - 10s sensors: {device: f1, celsius: -15}
      - 20s sensors: {device: f1, celsius: -9}
      - 30s sensors: {device: f1, celsius: -4}
    alerts:
      - 30s thawing
      - 2m30s silent_sensor
  - name: a probe and a download, from outside only
    events:
      - 0s web: {src_ip: 198.51.100.2, http: {url: /.env, status: 404}}
      - 0s web: {src_ip: 10.0.0.2, http: {url: /.env, status: 404}}
      - 9s web: {src_ip: 198.51.100.2, http: {url: /all.sql, status: 200}}
      - 9s web: {src_ip: 10.0.0.2, http: {url: /all.sql, status: 200}}
    alerts:
      - 9s web_intrusion: {key: {src_ip: 198.51.100.2}}
