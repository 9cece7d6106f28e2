rules: overheating.cep
tests:
  - name: a dip to 75 does not resolve it
    events:
      - 0s sensors: {device: oven, celsius: 85}
      - 6m sensors: {device: oven, celsius: 75}
      - 7m sensors: {device: oven, celsius: 90}
      - 20m sensors: {device: oven, celsius: 65}
    alerts:
      - 5m overheating: oven is at 85 degrees
      - 20m overheating: {kind: resolved}
