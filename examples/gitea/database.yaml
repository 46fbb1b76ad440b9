# The same suite passes with no record where the database can be reached.
base_url: ${APP_URL}
identity: {from: /user/settings, css: "input[name=name]", attr: value}
accounts: [qa-alice]
login:
  page: /user/login
  fill: {"#user_name": "{account}", "#password": "${QA_PASSWORD}"}
  click: "form[action$=login] button.primary"
pass: ["POST /-/fetch-redirect"]

database:
  url: ${APP_DATABASE}
  private: true
  settle: 3s # Gitea's queue writes notifications up to two seconds late
files: ["${APP_DIR}/data/gitea-repositories"]
