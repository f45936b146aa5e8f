# shellcheck shell=bash
# For scripts to source: builds vramscope, and puts it on a pretend machine with two GPUs and two processes.

work=$(mktemp -d)
started=()
finish() {
    kill "${started[@]}" 2>/dev/null || true
    wait
    rm -rf "$work"
}
trap finish EXIT

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# Repeats a command until it succeeds, for up to a minute.
eventually() {
    for _ in $(seq 300); do
        if "$@"; then return 0; fi
        sleep 0.2
    done
    return 1
}

cargo build --quiet -p vramscope
cp "${CARGO_TARGET_DIR:-target}/debug/vramscope" "$work/vramscope"
cc -D_GNU_SOURCE -shared -fPIC crates/fake-driver/c/{state,nvml}.c -o "$work/libnvidia-ml.so.1"
# shellcheck disable=SC2034
on_machine=(env "LD_LIBRARY_PATH=$work" "FAKE_GPU_STATE=$work")

SLURM_JOB_ID=4711 sleep 600 &
first=$!
sleep 601 &
second=$!
started+=("$first" "$second")

printf '%s\n' driver_version=580.178.04 cuda_version=13000 >"$work/machine"
for gpu in 0 1; do
    printf '%s\n' "name=NVIDIA H200" "uuid=GPU-$gpu" total=150754820096 reserved=644939776 >"$work/gpu$gpu"
done
printf '%s\n' "processes=$first:$((718 << 20))" memory_busy_percent=100 >>"$work/gpu0"
printf '%s\n' "processes=$second:$((137 << 30))" >>"$work/gpu1"
