# Every key of the policy.
base_url: ${APP_URL}
environment: ${ENVIRONMENT:-staging}
origins: [https://api.staging.example.com]
assets: [https://cdn.example.com]
identity: {from: /me, css: "#whoami"}
accounts:
  - name: qa-alice
  - {name: qa-root, role: admin, password: "${ROOT_PASSWORD}", totp: JBSWY3DPEHPK3PXP}
login:
  page: /login
  fill: {"#user": "{account}", "#password": "{password}"}
  click: "button[type=submit]"
  then:
    - fill: {"#code": "{totp}"}
      click: "#verify"
csrf: {from: /token, json: token, header: X-Token}
pass: ["POST /api/search", "POST /auth/refresh"]
drop: ["POST /telemetry"]
risky: ["GET /logout", "POST /invoices/{id}/send"]
controls: ["#delete-account"]
secrets: [salary]
records:
  profile:
    match: POST /settings/profile
    ignore: [timezone]
    owner: account
  customer:
    match: PATCH /api/customers/{id}
    only: {id: [101, 102]}
    fields: [note, tier]
    values: {tier: [free, pro]}
  tag:
    match: POST /admin/tag/add/
    watch: {id: {from: "/admin/tag/?name={sent.name}", css: input.action-select, attr: value}}
    undo: {submit: "/admin/tag/{new.id}/delete/", set: {sure: true}}
