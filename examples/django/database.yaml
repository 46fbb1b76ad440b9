# The same suite passes with no record where the database can be reached.
base_url: ${APP_URL}
identity: {from: /admin/, css: "#user-tools strong"}
accounts: [qa-alice]
login:
  page: /admin/login/
  fill: {"#id_username": "{account}", "#id_password": "${QA_PASSWORD}"}
  click: "input[type=submit]"

database:
  url: ${APP_DATABASE}
  private: true
files: ["${APP_DIR}/media"]
