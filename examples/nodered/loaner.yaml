base_url: ${APP_URL}
identity: {from: /settings, json: user.username}
accounts: [qa-alice]
login:
  page: /
  fill: {"#node-dialog-login-username": "{account}", "#node-dialog-login-password": "${QA_PASSWORD}"}
  click: "#node-dialog-login-submit"
# The editor subscribes to status messages over this socket.
pass: ["WS /comms"]

records:
  # One document holds every flow. It is merged node by node.
  flows:
    match: POST /flows
  # The editor saves these whenever it loads.
  preferences:
    match: POST /settings/user
    # The settings dialog sends this back unchanged, and /settings/user does not serve it.
    ignore: [telemetryEnabled]
  # Loaner refuses this one all the same, because a message cannot be called back.
  inject:
    match: POST /inject/{id}
