#!/usr/bin/env bash
# What the collector costs, on the fake driver: its memory and the trace's size after 100 million events from one
# process and from eight, its share of a core beside an idle job, and the time that `run` adds to `true`.
set -euo pipefail

[ -n "${VRAMSCOPE:-}" ] || cargo build --quiet --release -p vramscope
VRAMSCOPE=${VRAMSCOPE:-${CARGO_TARGET_DIR:-target}/release/vramscope}
# shellcheck source=tests/system/recording/machine.sh
. tests/system/recording/machine.sh
compile libc10.so -shared -fPIC "$root/crates/cli/tests/run/c/c10.c"
compile events "$root/tests/bench/events.c" -L. -lc10
compile solver "$root/tests/system/recording/solver.c"
python3 "$root/tests/bench/collector.py" "$@"
