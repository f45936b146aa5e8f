#!/bin/bash
# Checks and times vramscope-stream on a GPU, in about a minute. Run it from the folder that make-kit.sh makes.
# Needs nvcc, CuPy, PyTorch, 17 GB on the GPU and 32 GB of RAM. With VRAMSCOPE=PATH/TO/vramscope it also confirms that
# the budget held. Arguments go to the benchmark: --sweep tries other settings.
kit=$(cd "$(dirname "$0")" && pwd)
[[ ${VRAMSCOPE:-} == */* ]] && VRAMSCOPE=$(realpath "$VRAMSCOPE")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
export PATH=$PATH:/usr/local/cuda/bin PYTHONPATH=$kit PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
lib=$kit/vramscope_stream

# attempt NAME SECONDS COMMAND...: keeps the command's output and exit status for `show`.
attempt() {
  local name=$1 start=$SECONDS
  timeout -k 2 "${@:2}" >"$name.log" 2>&1
  echo "$? $((SECONDS - start))" >"$name.status"
}

# show NAME CHARACTERS: prints how an attempt went, and the end of its output.
failed=0
show() {
  local status seconds
  read -r status seconds <"$1.status"
  if ((status)); then failed=1 && echo "== $1: FAILED with status $status after $seconds s"; else echo "== $1: ok, $seconds s"; fi
  tail -c "$2" "$1.log"
}

build() {
  attempt "build-$1" 30 nvcc -O2 -arch=native "$kit/$1.cu" -I "$kit" -L "$lib" -Xlinker -rpath="$lib" -lvramscope_stream -o "$1"
}

# The Rust example loads NVRTC as libnvrtc.so, which a toolkit or a wheel may have under a longer name only.
toolkit=$(dirname "$(realpath "$(command -v nvcc)")")/..
wheels=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia
nvrtc=$(find -H "$toolkit" "$wheels" -name 'libnvrtc.so.*' -not -path '*/stubs/*' -print -quit 2>/dev/null)
ln -s "$nvrtc" libnvrtc.so

budget='
import json
device = json.load(open("report.json"))["processes"][0]["devices"][0]
taken = device["at_peak"]["allocations"] + device["at_peak"]["rounding"]
print(taken, "bytes allocated of a budget of 1000000000; with the context,", device["peak_bytes"])
assert 900_000_000 < taken <= 1_000_000_000'

build benchmark &
(
  build sum
  attempt example-c++ 20 ./sum &
  if [[ ${VRAMSCOPE:-} ]]; then
    attempt profiled 20 "$VRAMSCOPE" run --json report.json -o trace -- ./sum
    attempt budget 5 python3 -c "$budget"
  fi
  wait
) &
attempt example-rust 30 env LD_LIBRARY_PATH="$work:$(dirname "$nvrtc")${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$kit/heat" &
attempt example-python 35 python3 "$kit/smooth.py" &
attempt checks 35 python3 "$kit/checks.py" &
wait
for name in build-sum build-benchmark example-c++ example-rust example-python; do show $name 350; done
show checks 900
if [[ ${VRAMSCOPE:-} ]]; then show profiled 120 && show budget 200; fi

# The benchmark has the machine to itself.
attempt benchmark $((SECONDS < 48 ? 88 - SECONDS : 40)) ./benchmark "$@"
show benchmark 2600
exit $failed
