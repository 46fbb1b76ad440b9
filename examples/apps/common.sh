# shellcheck shell=bash
# The end of each application's script, which defines install, start and dump.
# Every application has the users qa-alice (a test account) and real-bob (not one).

packages() {
	local sudo=
	[[ $EUID == 0 ]] || sudo=sudo
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# need PROGRAM... installs the missing ones, from packages of the same names.
need() {
	local program missing=()
	for program; do command -v "$program" >/dev/null || missing+=("$program"); done
	[[ ${#missing[@]} == 0 ]] || packages "${missing[@]}"
}

stop() {
	local pid
	pid=$(cat "$1/pid" 2>/dev/null) || return 0
	kill "$pid" 2>/dev/null || true
	for _ in $(seq 100); do
		kill -0 "$pid" 2>/dev/null || break
		sleep 0.1
	done
	rm -f "$1/pid"
}

# ready DIR URL waits until the server in DIR/pid answers URL.
ready() {
	for _ in $(seq 240); do
		sleep 0.25
		kill -0 "$(cat "$1/pid")" 2>/dev/null || break
		curl -fs --noproxy '*' -m 20 -o /dev/null "$2" && return
	done
	tail -n 20 "$1/log" >&2
	return 1
}

case "${1:-}:$#" in
install:1) install ;;
start:3)
	if (: <"/dev/tcp/127.0.0.1/$3") 2>/dev/null; then
		echo "port $3 is taken" >&2
		exit 1
	fi
	mkdir -p "$2"
	if [[ -n $(ls -A "$2") ]]; then
		echo "$2 is not empty" >&2
		exit 1
	fi
	dir=$(realpath "$2")
	trap 'stop "$dir"' EXIT
	start "$dir" "$3"
	trap - EXIT
	;;
stop:2) stop "$2" ;;
dump:2) dump "$2" ;;
*)
	echo "usage: $0 install | start DIR PORT | stop DIR | dump DIR" >&2
	exit 2
	;;
esac
