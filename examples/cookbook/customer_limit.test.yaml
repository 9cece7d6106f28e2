rules: customer_limit.cep
tables:
  customers: [{id: c1, limit: 100}]
tests:
  - name: a limit of one's own, and a default that is lowered
    events:
      - 0s payments x3 every 1h: {customer: c1, amount: 40.1}
      - 0s payments x5 every 1h: {customer: c2, amount: 100}
      - 210m update: {op: set, param: default_limit, value: 450}
    alerts:
      - 2h customer_limit: c1 has spent 120.3 in a day
      - 4h customer_limit: c2 has spent 500 in a day
  - name: a new wording may add up a field that the old one never read
    events:
      - 0s payments x3 every 1h: {customer: c1, amount: 40, items: 2}
      - 90m update:
          op: put
          source: |
            rule customer_limit { from payments key customer window 24h
              when sum(amount) > coalesce($customers[customer].limit, $default_limit) alert "{sum(items)} items" }
    alerts:
      - 2h customer_limit: 6 items
