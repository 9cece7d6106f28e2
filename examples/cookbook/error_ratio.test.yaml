rules: error_ratio.cep
tests:
  - name: a burst of errors, and its end
    events:
      - 0s requests x1200 every 1s: {service: cart, status: 200}
      - 10m requests x20 every 1ms: {service: cart, status: 503}
    alerts:
      - 11m15ms error_ratio: "cart: 20 of 320 requests failed"
      - 15m4ms error_ratio: {kind: resolved}
  - name: an incident outlives a change of the rule, and is not opened twice
    events:
      - 0s requests x1200 every 1s: {service: cart, status: 200}
      - 10m requests x20 every 1ms: {service: cart, status: 503}
      - 12m update:
          op: put
          source: rule error_ratio { from requests key service window 1m when count() > 10 resolve }
    alerts:
      - 11m15ms error_ratio
      - 20m49s error_ratio: {kind: resolved, reason: condition, message: "cart: 20 of 320 requests failed"}
