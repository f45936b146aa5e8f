#!/usr/bin/env bash
# What --spill costs a job that fits, in processor time, on the fake driver. It replays a recorded ResNet-50 step many
# times, with kernels that do nothing.
set -euo pipefail

[ -n "${VRAMSCOPE:-}" ] || cargo build --quiet --release -p vramscope
VRAMSCOPE=${VRAMSCOPE:-${CARGO_TARGET_DIR:-target}/release/vramscope}
# shellcheck source=tests/system/recording/machine.sh
. tests/system/recording/machine.sh
scenes=$root/crates/cli/tests/run/c
compile libc10.so -shared -fPIC "$scenes/c10.c"
compile libc10_cuda.so -shared -fPIC "$scenes/paging/pool.c"
compile replay -O2 -DTIMES_STEPS=1 -DALLOCATOR=CACHING -DFIRST_KERNEL=2 -include "$scenes/paging/prelude.h" \
    "$scenes/paging/replay.c" -L. -lc10_cuda -Wl,--no-as-needed -lc10
python3 "$root/tests/bench/fitting_job.py" "$root/crates/pager/tests/policy/logs/resnet.gz"
