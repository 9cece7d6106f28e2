rules: impossible_travel.cep
tests:
  - name: Berlin to Sydney in an hour, but not to Paris in two
    events:
      - 0s auth: {user: u1, outcome: success, geo: {city: Paris, lat: 48.86, lon: 2.35}}
      - 2h auth: {user: u1, outcome: success, geo: {city: Berlin, lat: 52.52, lon: 13.40}}
      - 3h auth: {user: u1, outcome: success, geo: {city: Sydney, lat: -33.87, lon: 151.21}}
    alerts:
      - 3h impossible_travel: u1 was in Berlin, and 1h later in Sydney
