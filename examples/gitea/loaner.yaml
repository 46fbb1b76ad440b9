base_url: ${APP_URL}
identity: {from: /user/settings, css: "input[name=name]", attr: value}
accounts: [qa-alice]
login:
  page: /user/login
  fill: {"#user_name": "{account}", "#password": "${QA_PASSWORD}"}
  click: "form[action$=login] button.primary"
pass: ["POST /-/fetch-redirect"]

records:
  # Ten forms share this URL. After a rename, a redirect from the new name stays.
  repository:
    match: POST /qa-alice/{repo}/settings action=update
    only: {repo: [notes]}
    fields: [repo_name, description]

  star:
    match: ["POST /{owner}/{repo}/action/star", "POST /{owner}/{repo}/action/unstar"]
    watch: {action: {css: "form[action$=star]", attr: action}}
    undo: {send: "POST {new.action}"}

  issue-title:
    match: POST /qa-alice/notes/issues/{n}/title
    watch: {title: {css: "#issue-title-editor input", attr: value}}

  label:
    match: POST /qa-alice/notes/issues/labels action=attach
    watch: {labels: {css: "input[name=label_ids]", attr: value}}
    undo: {send: "POST {url}", set: {action: detach}}

  issue:
    match: POST /qa-alice/notes/issues/new
    watch: {link: {from: /qa-alice/notes/issues, css: a.issue-title, attr: href}}
    undo: {send: "POST {new.link}/delete"}

  # Gitea ignores an empty full name, so one that was empty cannot be put back.
  profile:
    match: POST /user/settings
    fields: [full_name, location]
