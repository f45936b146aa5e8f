#!/usr/bin/env bash
# Cross-builds for Windows, and runs the tests and the commands under Wine. That shows that the code works against the
# Windows API. It shows nothing about a real Windows GPU.
set -euo pipefail

if ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-gcc >/dev/null; then
    apt-get -o DPkg::Lock::Timeout=600 update -qq
    apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends gcc-mingw-w64-x86-64-win32 wine wine64
fi

home=$PWD/target/windows
target=x86_64-pc-windows-gnu
mkdir -p "$home"
build_options=(--target "$target" --target-dir "$home/build")
if [ ! -d "$(rustc --print target-libdir --target "$target")" ]; then
    # Without a standard library for Windows, build one. conda-forge has the compiler with its source.
    if [ ! -d "$home/rust/lib/rustlib/src" ]; then
        version=$(rustc --version | cut -d ' ' -f 2)
        MAMBA_ROOT_PREFIX=$home/mamba micromamba create -q -y -p "$home/rust" -c conda-forge --override-channels \
            "rust=$version" "rust-src=$version"
    fi
    export PATH=$home/rust/bin:$PATH RUSTC_BOOTSTRAP=1
    build_options+=(-Zbuild-std)
fi

export WINEPREFIX=$home/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine
unset CUDA_VISIBLE_DEVICES
system=$WINEPREFIX/drive_c/windows/system32
[ -d "$system" ] || wine wineboot --init
if [ ! -e "$system/bcryptprimitives.dll" ]; then
    x86_64-w64-mingw32-gcc -shared tests/system/live/process-prng.c -ladvapi32 -o "$system/bcryptprimitives.dll"
fi

packages=(-p vramscope -p vramscope-analysis -p vramscope-report -p vramscope-system -p vramscope-trace)
cargo test --quiet --no-fail-fast "${build_options[@]}" "${packages[@]}" --tests

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$home/build/$target/debug/vramscope.exe" "$work"

# expect STATUS PATTERN... -- ARGUMENT...
expect() {
    local wanted=$1 patterns=() status=0 output
    shift
    while [ "$1" != -- ]; do
        patterns+=("$1")
        shift
    done
    shift
    output=$(wine "$work/vramscope.exe" "$@" 2>&1 | tr -s '[:space:]' ' ') || status=$?
    for pattern in "${patterns[@]}"; do
        if [ "$status" != "$wanted" ] || ! grep -qE -- "$pattern" <<<"$output"; then
            echo "FAIL: vramscope $* exited $status; expected $wanted and /$pattern/ in: $output" >&2
            exit 1
        fi
    done
}

set_pagefile() {
    wine reg add 'HKLM\SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management' \
        /v PagingFiles /t REG_MULTI_SZ /d "$1" /f >/dev/null
}

expect 1 'No NVIDIA driver was found' 'RAM .* available' 'Disk .* free' 'commit limit' -- doctor
expect 2 'Linux only' -- ps

x86_64-w64-mingw32-gcc -shared tests/system/live/nvml-windows.c -o "$work/nvml.dll"
echo '__declspec(dllexport) int cuDriverGetVersion(int *version) { *version = 12090; return 0; }' |
    x86_64-w64-mingw32-gcc -shared -x c - -o "$work/nvcuda.dll"
set_pagefile 'c:\pagefile.sys 1024 1048576'
expect 0 'GPUs 0, 1, 2, 3, 4, 5, 6, 7: WDDM' 'CUDA 12\.9' 'of GPU memory can be allocated before it runs out' \
    'may grow to about 1\.0 TiB' -- doctor
FAKE_DRIVER_MODEL=1 expect 0 'Under TCC, GPU memory takes none' -- doctor
FAKE_DRIVER_MODEL=2 expect 0 'MCDM' '"pagefile_to_fill_bytes": [0-9]' -- doctor --json
expect 0 'Host RAM: fits' 'Commit charge: fits' 'pagefile 1\.0 TiB' -- plan 1GB
FAKE_DRIVER_MODEL=2 expect 0 'Windows \(MCDM\)' -- plan 1GB
echo "windows: ok"
