# shellcheck shell=bash
# For a step that starts programs: a folder `work`, and a list `started` of processes. Both are gone when it ends.

work=$(mktemp -d)
started=()
finish() {
    ((${#started[@]} == 0)) || kill "${started[@]}" 2>/dev/null || true
    wait
    rm -rf "$work"
}
trap finish EXIT

fail() {
    echo "$*" >&2
    find "$work" -maxdepth 1 -name '*.log' -exec tail -n 20 {} + >&2
    exit 1
}

# Installs the commands that are missing, from Debian's packages of the same names.
need() {
    local command missing=()
    for command; do
        command -v "$command" >/dev/null || missing+=("$command")
    done
    ((${#missing[@]})) || return 0
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

# Runs a command until it succeeds, while the latest process lives. The limit only turns a hang into a failure.
await() {
    local what=$1 deadline=$((SECONDS + $2))
    shift 2
    until "$@"; do
        kill -0 "${started[-1]}" || fail "it ended while we waited for $what"
        ((SECONDS < deadline)) || fail "waited in vain for $what"
        sleep 1
    done
}
