#!/usr/bin/env bash
# Redmine (Debian's redmine-sqlite) on a copy of its empty database. Log in at /login.
set -euo pipefail

install() {
	need sqlite3 curl
	[[ -d /usr/share/redmine ]] || packages redmine redmine-sqlite ruby-webrick
}

start() {
	cp /var/lib/dbconfig-common/sqlite3/redmine/instances/default/redmine_default "$1/redmine.db"
	cat >"$1/serve.rb" <<'RUBY'
require "webrick"
paths = $LOAD_PATH.grep(/webrick/)
require "/usr/share/redmine/config/environment"
$LOAD_PATH.concat(paths)
Redmine::DefaultData::Loader.load("en") if Redmine::DefaultData::Loader.no_data?
ActionMailer::Base.perform_deliveries = false
alice, = %w[qa-alice real-bob].map do |login|
  User.create!(login: login, firstname: login[/\w+$/].capitalize, lastname: "Example", mail: "#{login}@example.test",
    password: "correct-horse-9", admin: true, language: "en") { |user| user.pref.no_self_notified = true }
end
%w[notes plans].each do |name|
  project = Project.create!(name: name.capitalize, identifier: name, description: "Team #{name}")
  Issue.create!(project: project, tracker: Tracker.first, author: alice, subject: "Tidy the #{name}", description: "Soon")
  Watcher.delete_all # creating an issue has made Alice one, and so will editing it
  Version.create!(project: project, name: "First", description: "A start")
  page = WikiPage.new(wiki: project.wiki, title: "Wiki")
  page.save_with_content(WikiContent.new(page: page, text: "Welcome to the #{name}", author: alice))
end
Rack::Handler::WEBrick.run(Rails.application, Host: "127.0.0.1", Port: ARGV[0])
RUBY
	cd /usr/share/redmine
	RAILS_ENV=production RAILS_SERVE_STATIC_FILES=1 DATABASE_URL="sqlite3:$1/redmine.db?timeout=20000" \
		ruby "$1/serve.rb" "$2" >"$1/log" 2>&1 </dev/null &
	echo $! >"$1/pid"
	ready "$1" "http://127.0.0.1:$2/login"
}

dump() {
	sqlite3 -readonly -quote -cmd '.timeout 5000' "$1/redmine.db" "
		select 'user', id, login, firstname, lastname, language from users order by id;
		select 'project', id, name, description, coalesce(homepage, ''), is_public from projects order by id;
		select 'issue', id, subject, description, status_id, priority_id, assigned_to_id from issues order by id;
		select 'version', id, name, description, status from versions order by id;
		select 'category', id, name from issue_categories order by id;
		select 'news', id, title from news order by id;
		select 'time', id, hours from time_entries order by id;
		select 'wiki', page_id, json_quote(text) from wiki_contents order by id;
		select 'watcher', watchable_type, watchable_id, user_id from watchers order by 2, 3, 4;"
}

# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
