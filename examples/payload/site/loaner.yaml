base_url: ${APP_URL}
identity: {from: /api/users/me, json: user.email}
accounts: [qa-alice@example.test]
any_account: true
login:
  page: /admin/login
  fill: {"#field-email": "{account}", "#field-password": "${QA_PASSWORD}"}
  click: "button[type=submit]"
database: {url: "file:${APP_DIR}/app.db", private: true, keep: users_sessions}
files: ["${APP_DIR}/media"]
