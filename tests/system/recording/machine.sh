# shellcheck shell=bash
# For scripts to source: builds vramscope and the fake driver, and moves to a folder on a pretend machine with one GPU.
# VRAMSCOPE names a binary to use instead of the debug build.

root=$PWD
work=$(mktemp -d)
chmod 755 "$work"
trap 'rm -rf "$work"' EXIT

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# Installs the Debian packages that are missing.
install() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    apt-get -o DPkg::Lock::Timeout=600 update -qq
    apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends "$@"
}

# Repeats a command until it succeeds, for up to a minute.
eventually() {
    for _ in $(seq 600); do
        if "$@"; then return 0; fi
        sleep 0.1
    done
    return 1
}

# Compiles C with the helpers of the fake driver and of the `run` tests: compile OUTPUT ARGUMENT...
compile() {
    cc -D_GNU_SOURCE -g -pthread -I "$root/crates/fake-driver/c/include" -include scene.h \
        -include "$root/crates/cli/tests/run/c/helpers.h" -o "$work/$1" "${@:2}" "$work/libcuda.so.1" -ldl
}

[ -n "${VRAMSCOPE:-}" ] || cargo build --quiet -p vramscope
cp "${VRAMSCOPE:-${CARGO_TARGET_DIR:-target}/debug/vramscope}" "$work/vramscope"
driver() {
    cc -D_GNU_SOURCE -O1 -shared -fPIC -pthread -Wl,-Bsymbolic-functions,--no-eh-frame-hdr,-soname,"$1" \
        -o "$work/$1" crates/fake-driver/c/state.c "${@:2}"
}
driver libcuda.so.1 crates/fake-driver/c/cuda/*.c
driver libnvidia-ml.so.1 crates/fake-driver/c/nvml.c

cd "$work" || exit
mkdir -m 777 usage
printf '%s\n' driver_version=580.178.04 cuda_version=13000 >machine
printf '%s\n' "name=NVIDIA H100" uuid=GPU-fa4e0000-7b1d-4c2e-9f3a-0123456789ab total=85520809984 reserved=503316480 \
    sms=132 threads_per_sm=2048 >gpu0
export LD_LIBRARY_PATH=$work FAKE_GPU_STATE=$work PATH=$work:$PATH LC_ALL=C.UTF-8
unset CUDA_VISIBLE_DEVICES
