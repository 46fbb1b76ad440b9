base_url: ${APP_URL}/_/
identity: {from: "${APP_URL}/api/collections/_superusers/records?filter=id%3D%40request.auth.id", json: items.0.email}
accounts: [qa-alice@example.test]
login:
  fill: {"input[type=email]": "{account}", "input[type=password]": "${QA_PASSWORD}"}
  click: "button[type=submit]"
pass: ["POST ${APP_URL}/api/collections/_superusers/auth-refresh", "POST ${APP_URL}/api/files/token"]

database:
  url: ${APP_DATABASE}
  private: true
files: ["${APP_DIR}/pb_data/storage", "${APP_DIR}/pb_migrations"]
