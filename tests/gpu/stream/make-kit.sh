#!/bin/bash
# Builds a folder that checks and times vramscope-stream on a GPU machine with no Rust: copy it there and run its run.sh.
# Usage, from the repository root: tests/gpu/stream/make-kit.sh FOLDER
set -euo pipefail
kit=${1:?usage: $0 FOLDER}
built=${CARGO_TARGET_DIR:-target}/release
cargo build --release -p vramscope-stream-c
cargo build --release -p vramscope-stream --example heat

mkdir -p "$kit/vramscope_stream"
cp python/vramscope_stream/{*.py,py.typed} "$kit/vramscope_stream"
strip "$built/libvramscope_stream.so" -o "$kit/vramscope_stream/libvramscope_stream.so"
strip "$built/examples/heat" -o "$kit/heat"
cp crates/stream-c/{include/vramscope_stream.h,examples/sum.cu} python/examples/smooth.py "$kit"
cp tests/gpu/stream/{run.sh,benchmark.cu,checks.py} "$kit"
