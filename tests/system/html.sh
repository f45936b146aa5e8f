#!/bin/sh
# Opens HTML reports in headless Chromium, and leaves them and their screenshots in target/system/html.
# CHROMIUM names another browser than the `chromium` on PATH.
set -eu

if ! command -v "${CHROMIUM:-chromium}" >/dev/null; then
    apt-get -o DPkg::Lock::Timeout=600 update -qq
    apt-get -o DPkg::Lock::Timeout=600 install -qq --no-install-recommends chromium fonts-dejavu-core
fi
CHROMIUM=$(command -v "${CHROMIUM:-chromium}")

target=${CARGO_TARGET_DIR:-target}
venv=$target/system/html-venv
[ -d "$venv" ] || python3 -m venv "$venv"
"$venv/bin/pip" install -q 'playwright>=1.50,<2' 'pytest>=8' 'axe-playwright-python==0.1.8'

pages=$target/system/html
cargo build -q -p vramscope --bin vramscope --example sample_traces
"$target/debug/examples/sample_traces" "$pages"
for trace in "$pages"/*.trace; do
    "$target/debug/vramscope" report "$trace" -o "${trace%.trace}.html"
done

CHROMIUM=$CHROMIUM PAGES=$pages "$venv/bin/pytest" -q -p no:cacheprovider tests/system/html "$@"
