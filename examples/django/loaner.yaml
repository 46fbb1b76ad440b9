base_url: ${APP_URL}
identity: {from: /admin/, css: "#user-tools strong"}
accounts: [qa-alice]
login:
  page: /admin/login/
  fill: {"#id_username": "{account}", "#id_password": "${QA_PASSWORD}"}
  click: "input[type=submit]"

records:
  user:
    match: POST /admin/auth/user/{id}/change/
    only: {id: [1]}
    fields: [first_name, last_name, groups]
  product:
    match: POST /admin/shop/product/{id}/change/
  product-list:
    match: POST /admin/shop/product/
    fields: [active]

  # A new row gets a box that deletes it.
  variant:
    match: POST /admin/shop/product/{id}/change/
    watch: {box: {css: "[name$=-DELETE]", attr: name}}
    undo: {submit: "{page}", set: {"{new.box}": "on"}}

  # The file itself stays on the server's disk.
  manual:
    match: POST /admin/shop/product/{id}/change/
    watch: {file: {css: .field-manual a, attr: href}}
    undo: {submit: "{page}", set: {manual-clear: "on"}}

  tag:
    match: POST /admin/shop/tag/add/
    watch: {id: {from: "/admin/shop/tag/?name={sent.name}", css: input.action-select, attr: value}}
    undo: {submit: "/admin/shop/tag/{new.id}/delete/"}

  # Loaner refuses this one all the same, because it could not bring the product back.
  product-delete:
    match: POST /admin/shop/product/{id}/delete/
