base_url: ${APP_URL}
identity: {from: /me, css: "#whoami"}
accounts:
  - {name: qa-alice, role: member, totp: "${QA_TOTP}"}
  - {name: qa-bob, role: member, totp: "${QA_TOTP}"}
  - {name: qa-root, role: admin, totp: "${QA_TOTP}"}
login:
  page: /login
  fill: {"#user": "{account}", "#password": "${QA_PASSWORD}"}
  click: "button[type=submit]"
  then:
    - fill: {"#code": "{totp}"}
      click: "button[type=submit]"
pass: ["POST /api/search"]
drop: ["POST /telemetry"]
risky:
  - GET /logout
  - POST /invoices/{id}/send
  - POST /invoices/{id}/delete
  - POST /settings/transfer
records:
  profile:
    match: POST /settings/profile
  status:
    match: POST /status
  workspace:
    match: POST /settings/workspace
  customer:
    match: ["PATCH /api/customers/{id}", "PUT /api/customers/{id}"]
    only: {id: [101, 102, 103]}
    fields: [note, tier]
    values: {tier: [free, pro]}
  new-customer:
    match: POST /api/customers
