# shellcheck shell=bash
# What the scripts here share: installing tools, private namespaces, and waiting. Debian, as root.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cache=${FEEDLOG_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/feedlog}

fail() {
    echo "error: $*" >&2
    exit 1
}

say() {
    echo "== $*" >&2
}

# need_debian PACKAGE...
need_debian() {
    if [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) != "$#" ]]; then
        apt-get update -qq >&2
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
    fi
}

# need_conda PACKAGE=VERSION...: installs them once, in the cache folder, and puts them on PATH.
need_conda() {
    local spec prefix
    for spec; do
        prefix=$cache/tools/${spec/=/-}
        if [[ ! -e $prefix/installed ]]; then
            command -v micromamba >/dev/null || fail "install micromamba, which fetches $spec from conda-forge"
            rm -rf "$prefix"
            micromamba create -qy -p "$prefix" --override-channels -c conda-forge "$spec" >&2
            touch "$prefix/installed"
        fi
        PATH=$prefix/bin:$PATH
    done
}

# isolate "$@": runs the calling script again in network, mount and process namespaces of its own, where this
# returns. Whatever it starts there ends with it. $work is a scratch folder, which is kept after a failure.
isolate() {
    local script status=0
    script=$(realpath "$0")
    if [[ $$ == 1 && ${FEEDLOG_ISOLATED:-} ]]; then
        work=$FEEDLOG_ISOLATED
        unset FEEDLOG_ISOLATED
        # The first process of a namespace ignores the signals that it does not handle.
        trap 'exit 130' INT TERM
        furnish
        return
    fi
    ((EUID == 0)) || fail "$0 makes namespaces, so it must run as root"
    need_debian iproute2
    work=$(mktemp -d --tmpdir feedlog-local-XXXXXX)
    trap : INT
    FEEDLOG_ISOLATED=$work unshare --net --mount --pid --fork --kill-child --mount-proc "$script" "$@" || status=$?
    # Containers' control groups outlive the namespaces. One that still has a process cannot be removed.
    find /sys/fs/cgroup/{,*/}{"${work##*/}",k8s.io} -depth -type d -delete 2>/dev/null || true
    rm -rf "$work/data"
    if ((status)); then echo "logs are in $work" >&2; else rm -rf "$work"; fi
    exit "$status"
}

furnish() {
    local folder setting
    ip link set lo up
    for folder in /run /var/log /etc/docker; do
        [[ ! -d $folder ]] || mount -t tmpfs tmpfs "$folder"
    done
    # dockerd and the kubelet write these, which no namespace covers. They get files that hold their values.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        echo "${setting#*=}" >"/run/${setting//\//.}"
        mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
    done
    mount --make-rshared /
    mkdir "$work/data"
}

# serve NAME COMMAND...: runs a server in the background, with its output in $work/NAME.log.
serve() {
    "${@:2}" >"$work/$1.log" 2>&1 </dev/null &
}

# await WHAT COMMAND...: waits until the command succeeds.
await() {
    local deadline=$((SECONDS + 300)) output
    until output=$("${@:2}" 2>&1); do
        ((SECONDS < deadline)) || fail "waited in vain until $1: $output"
        sleep 1
    done
}

# Starts a Docker engine, after `isolate`, and points clients at it.
start_docker() {
    # The engine's own client builds with BuildKit and needs no plugin for it.
    mkdir /run/client
    ln -s /usr/bin/docker /run/client
    export DOCKER_HOST=unix:///run/docker.sock DOCKER_CONFIG=/run/client DOCKER_BUILDKIT=1 PATH=/run/client:$PATH
    serve dockerd dockerd --iptables=false --ip-masq=false --host "$DOCKER_HOST" --cgroup-parent "/${work##*/}" \
        --data-root "${FEEDLOG_DOCKER_DATA:-$work/data/docker}" --exec-root /run/docker --pidfile /run/docker.pid
    trap 'docker ps -aq | xargs -r docker rm -fv >/dev/null' EXIT
    await "Docker answers" docker info
}

# Sets FEEDLOG_BINARIES to a debug build unless it is set, and downloads the servers' jars. Before `isolate`.
need_binaries() {
    if [[ ! ${FEEDLOG_BINARIES:-} ]]; then
        (cd "$root" && cargo build --workspace --bins)
        export FEEDLOG_BINARIES=$root/target/debug
    fi
    if ! compgen -G "$cache/cassandra-*/jars" >/dev/null; then
        (cd "$(mktemp -d)" && trap 'rm -rf "$PWD"' EXIT && "$FEEDLOG_BINARIES/feedlog" dev --backend java --for 1s)
    fi
}

# build_images TAG...: the stand-ins for Kafka and ScyllaDB, and feedlog's image from FEEDLOG_BINARIES.
build_images() {
    "$root/deploy/local/base-image" runtime java
    "$root/sandbox/images/build"
    mkdir "$work/data/binaries"
    cp "$FEEDLOG_BINARIES"/feedlog{,-ingest,-processor} "$work/data/binaries"
    docker build -q -f "$root/deploy/Dockerfile" --build-arg BINARIES=prebuilt \
        --build-arg={BUILD,RUNTIME}_IMAGE=feedlog-local/runtime "${@/#/--tag=}" "$work/data/binaries" >/dev/null
}
