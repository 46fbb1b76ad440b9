base_url: ${APP_URL}
identity: {from: /api/me, json: name}
accounts: [qa-alice]
login:
  page: /login
  fill: {"#username": "{account}", "#password": "${QA_PASSWORD}"}
  click: "button[type=submit]"

records:
  # A server action. Its form also works without script, and the undo submits it that way.
  profile:
    match: POST /settings
    watch:
      name: {css: "input[name=display_name]", attr: value}
      bio: {css: "input[name=bio]", attr: value}
    undo: {submit: "{page}", set: {display_name: "{old.name}", bio: "{old.bio}"}}

  # tRPC
  project-name:
    match: POST /api/trpc/project.rename
    watch: {name: {from: /api/trpc/project.list, json: "result.data.#(id=={sent.0.id}).name"}}
  project-archived:
    match: POST /api/trpc/project.setArchived
    watch: {archived: {from: /api/trpc/project.list, json: "result.data.#(id=={sent.0.id}).archived"}}
  new-project:
    match: POST /api/trpc/project.create
    watch: {id: {from: /api/trpc/project.list, json: "result.data.#.id"}}
    undo: {send: POST /api/trpc/project.delete, set: {id: "{new.id}"}}

  # GraphQL
  contact:
    match: POST /api/graphql operationName=UpdateContact
    watch:
      name: {from: /api/graphql, query: "{ contact(id: {sent.id}) { name email } }", json: data.contact.name}
      email: {from: /api/graphql, query: "{ contact(id: {sent.id}) { name email } }", json: data.contact.email}
  new-contact:
    match: POST /api/graphql operationName=CreateContact
    watch: {id: {from: /api/graphql, query: "{ contacts { id } }", json: "data.contacts.#.id"}}
    undo: {send: POST /api/graphql, set: {query: "mutation { deleteContact(id: {new.id}) }"}}

  # REST
  note:
    match: PATCH /api/notes/{id}
  new-note:
    match: POST /api/notes
  preferences:
    match: PUT /api/preferences
