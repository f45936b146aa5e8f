#!/bin/bash
# Shows that the streaming library's tests notice a missing wait: removes each in turn, in a copy, and expects a failure.
set -euo pipefail
work=$(realpath -m "${CARGO_TARGET_DIR:-target}/stream-mutations")
mkdir -p "$work"
rm -rf "$work/crates" && mkdir "$work/crates"
cp -r crates/stream "$work/crates" && cp Cargo.toml Cargo.lock "$work"
cd "$work"
sed -i '/^default-members/d' Cargo.toml
export CARGO_TARGET_DIR=$work/target RUSTFLAGS=-Awarnings
tests=(cargo test --quiet --lib --test passes --test failures)
"${tests[@]}" >/dev/null

survivors=0
# mutate WHAT FILE OLD NEW
mutate() {
  local file=crates/stream/src/$2 source
  source=$(<"$file")
  [[ $source == *"$3"* ]] || { echo "$2 no longer contains: $3" && exit 1; }
  printf '%s\n' "${source/"$3"/"$4"}" >"$file"
  "${tests[@]}" --no-run
  if "${tests[@]}" >/dev/null 2>&1; then echo "SURVIVED $1" && survivors=1; else echo "caught   $1"; fi
  printf '%s\n' "$source" >"$file"
}

fine='Ok::<(), CudaError>(())'
mutate "an upload waits for its slot" flow/mod.rs 'gate.wait_for(step.upload_after)' 'gate.wait_for(0)'
mutate "a kernel waits for its output's slot" flow/mod.rs 'gate.wait_for(step.compute_after)' 'gate.wait_for(0)'
mutate "a kernel waits for its upload" flow/mod.rs 'compute.wait(&uploaded)' "$fine"
mutate "a download waits for its kernel" flow/mod.rs 'computed.synchronize()' "$fine"
mutate "a step waits for its download" flow/mod.rs 'ticket.redeem()?.synchronize()' 'ticket.redeem().map(|_| Ok(()))?'
mutate "a failed pass waits for the device" flow/mod.rs 'gate.check(driver::synchronize());' ''
mutate "a pass waits for the caller's work" engine.rs 'driver::synchronize()?;' ''
mutate "a staging buffer waits for its last copy" staging.rs $'^= 1;\n        self.idle[self.turn].synchronize()?;' '^= 1;'
mutate "a staged download waits for its data" staging.rs $'?;\n        self.idle[self.turn].synchronize()?;' '?;'
mutate "a slot is free only after its step" schedule.rs 'free_after[slot], index + 1)' 'free_after[slot], index)'
mutate "rows in a streamed halo reach the host" schedule.rs '&& !in_their_halo' ''
mutate "a written array's halo is uploaded again" schedule.rs 'Some(Access::Read) if resident > 0' 'Some(_) if resident > 0'
mutate "a failure empties the device" engine.rs $'forget_device();\n        self.loaded.fill(0);' 'forget_device();'
exit $survivors
