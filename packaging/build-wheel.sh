#!/usr/bin/env bash
# Builds the wheel into the given folder, or dist/, and prints its path. Needs Rust, a C compiler and Python 3.11.
#
# `pip wheel .` builds the same. This keeps the tools between builds, so that Cargo recompiles only what changed.
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
folder=$(realpath -m "${1:-$root/dist}")
cd "$root"
tools=$(realpath -m "${CARGO_TARGET_DIR:-target}/wheel/tools")

[ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
PATH=$tools/bin:$PATH
python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' \
    >"$tools/requirements.txt"
python -m pip install --quiet --disable-pip-version-check --requirement "$tools/requirements.txt" >&2

mkdir -p "$folder"
python -c 'import sys, hatchling.build as b; print(sys.argv[1], b.build_wheel(sys.argv[1]), sep="/")' "$folder"
