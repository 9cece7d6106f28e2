rules: v_shaped_price.cep
tests:
  - name: down and up again
    events:
      - 0s ticks: {symbol: X, price: 10}
      - 1s ticks: {symbol: X, price: 8}
      - 2s ticks: {symbol: X, price: 6.5}
      - 3s ticks: {symbol: X, price: 9}
      - 4s ticks: {symbol: X, price: 11}
    alerts:
      - 4s v_shaped_price: "X: 10, down to 6.5, up to 11"
