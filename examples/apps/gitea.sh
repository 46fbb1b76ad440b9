#!/usr/bin/env bash
# Gitea (conda-forge). Log in at /user/login. APPS_CACHE says where it is installed.
# It runs on SQLite, or in the empty PostgreSQL or MySQL database at GITEA_DATABASE. dump reads only SQLite.
set -euo pipefail
prefix=${APPS_CACHE:-${TMPDIR:-/tmp}/loaner-apps}/gitea

install() {
	need sqlite3 curl git
	[[ -x $prefix/bin/gitea ]] || micromamba create -y -q -p "$prefix" --override-channels -c conda-forge gitea=1.25.5
}

database_settings() {
	if [[ ${GITEA_DATABASE:-} =~ ^(postgres|mysql)://([^:]+):([^@]+)@([^/]+)/([^?]+) ]]; then
		printf 'DB_TYPE = %s\nUSER = %s\nPASSWD = %s\nHOST = %s\nNAME = %s\n' "${BASH_REMATCH[@]:1}"
	else
		printf 'DB_TYPE = sqlite3\nPATH = %s\n' "$1/gitea.db"
	fi
}

start() {
	local url=http://127.0.0.1:$2 user
	local gitea=(env "PATH=$prefix/bin:$PATH" "HOME=$1" gitea --work-path "$1" --config "$1/app.ini")
	# Gitea does not run as root, so "nobody" must be able to reach DIR and APPS_CACHE.
	local as=()
	[[ $EUID != 0 ]] || as=(setpriv --reuid=nobody --regid=nogroup --clear-groups env USER=nobody)
	cd "$1"
	cat >app.ini <<INI
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $2
ROOT_URL = $url/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
$(database_settings "$1")
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
INI
	[[ $EUID != 0 ]] || chown -R nobody "$1"
	"${as[@]}" "${gitea[@]}" migrate >log 2>&1
	for user in qa-alice real-bob; do
		"${as[@]}" "${gitea[@]}" admin user create --username "$user" --email "$user@example.test" \
			--password correct-horse-9 --must-change-password=false >>log 2>&1
	done
	"${as[@]}" "${gitea[@]}" web >>log 2>&1 </dev/null &
	echo $! >pid
	ready "$1" "$url/api/healthz"
	post() { curl -fsS --noproxy '*' -o /dev/null -u "$1:correct-horse-9" --json "$3" "${@:4}" "$url/api/v1/$2"; }
	# Otherwise the first login would set it, and show up in the dump.
	for user in qa-alice real-bob; do post "$user" user/settings '{"language":"en-US"}' -X PATCH; done
	post qa-alice user/repos '{"name":"notes","description":"Team notes","auto_init":true}'
	post real-bob user/repos '{"name":"ledger","description":"Accounts","auto_init":true}'
	post qa-alice repos/qa-alice/notes/labels '{"name":"bug","color":"#ee0701"}'
	post qa-alice repos/qa-alice/notes/labels '{"name":"docs","color":"#0075ca"}'
	post qa-alice repos/qa-alice/notes/milestones '{"title":"v1","description":"First cut"}'
	post qa-alice repos/qa-alice/notes/issues '{"title":"Fix the index","body":"It is stale.","labels":[1]}'
	post real-bob repos/real-bob/ledger/issues '{"title":"Close the year","body":"By March."}'
	post qa-alice user/repos '{"name":"plans","description":"What comes next","auto_init":true}'
	post real-bob user/repos '{"name":"audit","description":"Findings","auto_init":true}'
	post qa-alice repos/qa-alice/plans/labels '{"name":"later","color":"#cccccc"}'
	post qa-alice repos/qa-alice/plans/milestones '{"title":"Q3","description":"Summer"}'
	post qa-alice repos/qa-alice/plans/issues '{"title":"Move offices","body":"In May."}'
	post qa-alice repos/qa-alice/plans/issues '{"title":"Hire a writer","body":"Part time."}'
}

dump() {
	sqlite3 -readonly -quote -cmd '.timeout 5000' "$1/gitea.db" "
		select 'user', id, name, full_name, email, website, location, description, visibility, keep_email_private, keep_activity_private, language, theme, use_custom_avatar, avatar from user order by id;
		select 'email', uid, email, is_primary from email_address order by 2, 3;
		select 'repo', id, owner_name, name, description, website, is_private, is_template, is_archived, default_branch, coalesce(nullif(nullif(topics, 'null'), ''), '[]') from repository order by id;
		select 'repo-unit', repo_id, type, cast(config as text) from repo_unit order by 2, 3;
		select 'repo-redirect', lower_name, redirect_repo_id from repo_redirect order by 2, 3;
		select 'user-redirect', lower_name, redirect_user_id from user_redirect order by 2, 3;
		select 'label', id, repo_id, name, color, description, exclusive from label order by id;
		select 'milestone', id, repo_id, name, json_quote(content), is_closed, deadline_unix from milestone order by id;
		select 'issue', repo_id, \"index\", name, json_quote(content), is_closed, milestone_id from issue order by 2, 3;
		select 'issue-label', issue_id, label_id from issue_label order by 2, 3;
		select 'assignee', issue_id, assignee_id from issue_assignees order by 2, 3;
		select 'comment', id, issue_id, poster_id, json_quote(content) from comment where type = 0 order by id;
		select 'attachment', issue_id, name, size from attachment order by id;
		select 'star', uid, repo_id from star order by 2, 3;
		select 'watch', user_id, repo_id from watch where mode in (1, 3) order by 2, 3;"
}

# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
