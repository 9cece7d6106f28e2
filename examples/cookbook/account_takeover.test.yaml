rules: account_takeover.cep
tests:
  - name: a second factor clears the account
    events:
      - 0s account: {user: u1, action: email_change}
      - 0s account: {user: u2, action: email_change}
      - 1m account: {user: u1, action: password_reset}
      - 1m account: {user: u2, action: password_reset}
      - 2m account: {user: u2, action: mfa_passed}
      - 5m account: {user: u1, action: withdraw, amount: 900}
      - 5m account: {user: u2, action: withdraw, amount: 900}
    alerts:
      - 5m account_takeover: u1 withdrew 900 after a reset and a new address
