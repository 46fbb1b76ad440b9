#!/usr/bin/env bash
# DokuWiki (Debian's) with its default settings, under PHP's own server. Log in at /doku.php?do=login.
set -euo pipefail

install() {
	need curl
	[[ -d /usr/share/dokuwiki ]] || packages dokuwiki php-cli php-xml php-mbstring
}

start() {
	local user hash page
	cd "$1"
	mkdir -p conf data/{attic,cache,index,locks,log,media,media_attic,media_meta,meta,pages,tmp} sessions
	cp /etc/dokuwiki/{*.conf,dokuwiki.php,license.php,mediameta.php,manifest.json,plugins*.php} conf
	echo "<?php define('DOKU_MAIN_CONF', '$1/conf/');" >prepend.php
	cat >conf/local.php <<PHP
<?php
\$conf['title'] = 'Team wiki';
\$conf['savedir'] = '$1/data';
\$conf['useacl'] = 1;
\$conf['superuser'] = '@admin';
PHP
	echo "<?php \$conf['updatecheck'] = 0; \$conf['dnslookups'] = 0;" >conf/local.protected.php # no traffic to others
	printf '*\t@ALL\t0\n*\t@user\t8\nnotes\t@staff\t1\nplans\t@staff\t1\n' >conf/acl.auth.php
	hash=$(php -r 'echo password_hash("correct-horse-9", PASSWORD_BCRYPT);')
	for user in qa-alice:admin,user real-bob:admin,user carol:user dave:user; do
		echo "${user%:*}:$hash:Some One:${user%:*}@example.test:${user#*:}"
	done >conf/users.auth.php
	for page in start notes plans; do
		printf '====== Our %s ======\n\nSoon.\n\n===== Details =====\n\nNone yet.' $page >data/pages/$page.txt
	done
	php -d auto_prepend_file="$1/prepend.php" -d session.save_path="$1/sessions" \
		-S "127.0.0.1:$2" -t /usr/share/dokuwiki >log 2>&1 </dev/null &
	echo $! >pid
	ready "$1" "http://127.0.0.1:$2/doku.php?do=login"
}

dump() {
	cd "$1"
	grep -rn '' data/pages | sort
	find data/media data/meta -type f \( -path 'data/media/*' -o -name '*.mlist' \) -size +0 | sort
	grep -v '^#' conf/users.auth.php | cut -d: -f1,3- | sort
	grep -v '^#' conf/acl.auth.php | sort
	# The settings in effect: saving the form also writes out some that have their default.
	# shellcheck disable=SC2016
	php -r 'foreach (glob("/usr/share/dokuwiki/lib/plugins/*/conf/default.php") as $file) {
			$conf = []; include $file; $plugins[basename(dirname($file, 2))] = $conf;
		}
		$conf = ["plugin" => $plugins]; include "conf/dokuwiki.php"; include "conf/local.php"; ksort($conf);
		foreach ($conf as $name => $value) echo $name, " ", is_array($value) ? json_encode($value) : $value, "\n";'
}

# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
