# shellcheck shell=bash
# Sourced by tests/check-*. Gives them $repo, a scratch folder $work, and one server that is
# stopped however the script ends.
set -euo pipefail

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
server_pid=

# The caller's own settings must not point a check at real data. The model cache is kept.
unset "${!AGENTMEM_@}"
export HF_HOME=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}

step() { echo "== $*"; }
fail() { echo "FAILED: $*" >&2; exit 1; }

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

main_job() { python3 "$repo/tests/checks/main_job.py" "$@"; }

stop_server() {
    local pid=$server_pid
    server_pid=
    kill "$pid"
    wait "$pid" || fail "the server exited with status $? on SIGTERM"
}

# Network isolation with only loopback, for the checks that promise to work offline.
offline() {
    local -a flags=(--net)
    [ "$(id -u)" = 0 ] || flags+=(--map-root-user)
    unshare "${flags[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
}

clean_up() {
    local status=$?
    if [ -n "$server_pid" ]; then
        kill "$server_pid" 2>/dev/null || true
        wait "$server_pid" 2>/dev/null || true
    fi
    if [ "$status" != 0 ] && [ -s "$work/server.log" ]; then
        echo "The server's log ends:" >&2
        tail -n 20 "$work/server.log" >&2
    fi
    rm -rf "$work"
}
trap clean_up EXIT
