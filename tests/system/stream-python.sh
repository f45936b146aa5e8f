#!/bin/bash
# Tests the Python package of vramscope-stream, on the real C library and the stand-in driver.
set -euo pipefail
target=${CARGO_TARGET_DIR:-target}
work=$(realpath -m "$target/stream-python")
[[ -d $work/venv ]] || python3 -m venv "$work/venv"
bin=$work/venv/bin
"$bin/pip" install --quiet --disable-pip-version-check numpy pytest

# Lays the package out as a wheel does.
cargo build -p vramscope-stream-c
rm -rf "$work/site" && mkdir -p "$work/site/vramscope_stream"
cp python/vramscope_stream/*.py "$target/debug/libvramscope_stream.so" "$work/site/vramscope_stream"
cc -shared -fPIC -pthread -Wl,-soname,libcuda.so crates/stream/tests/support/lazy_driver.c -o "$work/libcuda.so"
LAZY_DRIVER=$work/libcuda.so PYTHONPATH=$work/site "$bin/pytest" --quiet -p no:cacheprovider -W error python/tests
