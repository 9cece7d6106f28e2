rules: too_few_orders.cep
tests:
  - name: orders stop, and start again
    until: 125m
    events:
      - 0s orders x12 every 5m: {shop: s1}
      - 2h orders x3 every 1m: {shop: s1}
    alerts:
      - 75m too_few_orders: s1 has had 2 orders in half an hour
      - 122m too_few_orders: {kind: resolved}
