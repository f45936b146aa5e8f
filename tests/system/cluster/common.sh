# shellcheck shell=bash
# For scripts to source: checks, packages, and a pretend GPU with a program to run on it.

root=$PWD
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

set -E
trap 'echo "FAIL: ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

# same WHAT GOT WANTED
same() { [ "$2" = "$3" ] || fail "$1: got $2, wanted $3"; }

# has FILE PATTERN
has() {
    local text
    text=$(cat "$1")
    grep -qE -- "$2" <<<"$text" || fail "no /$2/ in $1: $text"
}

# holds TRACE FILTER: the report on a trace or a folder satisfies a jq filter.
holds() {
    vramscope report "$1" --format json | jq -e "$2" >/dev/null ||
        fail "$1 does not satisfy $2: $(vramscope report "$1")"
}

# Repeats a command until it succeeds, for up to three minutes.
eventually() {
    local deadline=$((SECONDS + 180))
    until "$@"; do
        [ $SECONDS -lt $deadline ] || fail "gave up waiting for: $*"
        sleep 0.2
    done
}

install_packages() {
    [ "$(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>&1 | sort -u)" != installed ] || return 0
    apt-get -o DPkg::Lock::Timeout=600 update -qq
    DEBIAN_FRONTEND=noninteractive \
        apt-get -o DPkg::Lock::Timeout=600 install -qq --no-install-recommends "$@" >/dev/null
}

# conda_environment FOLDER PACKAGE...
conda_environment() {
    [ -e "$1/.complete" ] && return
    rm -rf "$1"
    MAMBA_ROOT_PREFIX=$target/system/mamba micromamba create -q -y -c conda-forge --override-channels -p "$@"
    touch "$1/.complete"
}

# pretend_gpu FOLDER [COMPILER...]: builds the fake driver and `solver` there, and points the environment at them.
pretend_gpu() {
    local folder=$1 sources=$root/crates/fake-driver/c
    shift
    local compiler=("${@:-cc}" -D_GNU_SOURCE -pthread -I"$sources/include")
    local library=("${compiler[@]}" -shared -fPIC '-Wl,-Bsymbolic' "$sources/state.c")
    mkdir -p "$folder/usage"
    "${library[@]}" "$sources"/cuda/*.c -Wl,-soname,libcuda.so.1 -o "$folder/libcuda.so.1"
    "${library[@]}" "$sources/nvml.c" -o "$folder/libnvidia-ml.so.1"
    "${compiler[@]}" -g -O0 -DSCENE_UNLINKED "$root/tests/system/cluster/solver.c" -ldl -o "$folder/solver"
    printf '%s\n' driver_version=580.178.04 cuda_version=13000 >"$folder/machine"
    printf '%s\n' 'name=NVIDIA H200' uuid=GPU-fa4e0000-7b1d-4c2e-9f3a-0123456789ab total=150754820096 \
        reserved=644939776 sms=132 threads_per_sm=2048 >"$folder/gpu0"
    unset CUDA_VISIBLE_DEVICES
    export LD_LIBRARY_PATH=$folder FAKE_GPU_STATE=$folder PATH=$folder:$PATH
}

# Starts this script again with only a loopback network and its own processes. Launchers listen on every address that
# they find and leave daemons behind: here nobody else can reach them, and none outlives the script.
isolate() {
    if [ "${1:-}" != --isolated ]; then
        cargo build --quiet -p vramscope
        exec unshare --net --uts --pid --kill-child --mount-proc "$0" --isolated
    fi
    ip link set lo up
    # getaddrinfo takes IPv4 to be absent if 127.0.0.1 is its only address.
    ip address add 127.0.0.2/8 dev lo
    hostname localhost
    work=$(mktemp -d)
    export TMPDIR=$work OMPI_MCA_oob_tcp_if_include=lo
    cp "$target/debug/vramscope" "$work"
    PATH=$work:$PATH
    cd "$work" || exit
}

# merged FOLDER COUNT: the folder holds one job of that many ranks, each with exactly the peak that `solver 200` has.
merged() {
    same "traces in $1" "$(find "$1" -name '*.trace' | wc -l)" "$2"
    holds "$1" "(.jobs | length == 1) and (.jobs[0] | .rank_count == $2 and .missing_ranks == [] and .failed_ranks == []
        and [.ranks[].devices[0].peak_bytes / 1048576] == [range($2) | 718])"
}

# one_summary FILE COUNT: of that many ranks, only the first wrote to this standard error.
one_summary() {
    same "lines from vramscope in: $(cat "$1")" "$(grep -c '^vramscope:' "$1")" 1
    has "$1" "This is rank 0 of $2"
}
