rules: flapping.cep
tests:
  - name: later bouts are counted, and not sent
    events:
      - 0s links x9 every 1m: {link: eth0, state: down}
      - 30s links x9 every 1m: {link: eth0, state: up}
      - 2h links x3 every 1m: {link: eth0, state: down}
      - 2h30s links x3 every 1m: {link: eth0, state: up}
    alerts:
      - 2m30s flapping: eth0 is flapping
      - 2h2m30s flapping: {suppressed: 2}
