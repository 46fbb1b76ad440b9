base_url: ${APP_URL}
identity: {from: /session, json: user}
accounts:
  - name: tester
login:
  page: /signin
  fill: {"[name=name]": "{account}", "[name=secret]": "${NOTES_SECRET}"}
  click: button
records:
  note:
    match: POST /note
