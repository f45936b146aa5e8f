#!/usr/bin/env bash
# Shows that the tests of paging notice a missing wait or hold: takes each out in turn, and expects a failure.
#
# To compile only once, it writes every mutation into one copy of the hook, each behind a switch that the MUTATION
# variable turns on.
set -euo pipefail
# shellcheck source=tests/system/prelude.bash
. tests/system/prelude.bash
# shellcheck source=tests/system/mutations.bash
. tests/system/mutations.bash
install_packages jq

copy=$target/system/paging-mutations
rm -rf "$copy/source"
mkdir -p "$copy/source"
cp -Rp Cargo.toml Cargo.lock README.md crates tests "$copy/source"
cd "$copy/source"
cat >>crates/hook/src/lib.rs <<'END'
fn mutated(number: usize) -> bool {
    os::sys::variable(c"MUTATION").is_some_and(|chosen| chosen.to_bytes() == number.to_string().as_bytes())
}
END

mutated_sources=crates/hook/src/placement/paging
fine='Ok::<(), crate::driver::api::Status>(())'
mutation "a stop waits for queued work" queued_kernels stop.rs '' \
    'self.contexts.iter_mut().try_for_each(KnownContext::mark_all_work)' "$fine"
mutation "a stop takes in every GPU" a_peers_kernels stop.rs '' '!self.knows(context)' 'self.contexts.is_empty()'
mutation "a stop waits for threads that are submitting" inside_a_launch stop.rs '' 'PASSES_OUT.load(SeqCst) == 0' true
mutation "nothing moves after a wait in vain" waits_for_a_later stop.rs 'if ' 'has_ended && is_sound()' true
mutation "a capture forbids a stop" a_capture_is_not stop.rs '' 'captures::any_in_progress()' false
mutation "so does one that is beginning" just_beginning stop.rs '' 'self.vetoes > 0' false
mutation "work is held during a stop" is_held_during submit.rs '=> ' 'work::submit(call, work, forward)' \
    'if let vramscope_model::work::Work::Copy { .. } = work { forward() } else { work::submit(call, work, forward) }'
mutation "taking the lock ends a rest" holds_work_back state.rs '' 'rest::end()' '()'
mutation "work that takes no lock still has a pass" took_no_lock work.rs 'return ' 'forward()' 'drop(_until_return); forward()'
mutation "a stop waits for questions about addresses" inside_a_question submit.rs '= ' \
    'state::with(origin, |state| state.stopper.pass())' None
mutation "a copy waits for its frames" copies_are_in_order card/copier.rs '' \
    'self.events[earlier].hold_back(stream)' "$fine"
mutation "a stop waits for its copies in" copies_are_in_order card/copier.rs '' 'streams::synchronize(self.to_gpu)' "$fine"
mutation "a stop waits for its copies out" copies_are_in_order card/copier.rs '' 'streams::synchronize(self.to_ram)' "$fine"
mutation "a free waits for the GPU" a_free_waits pointers.rs '' 'event.wait()' "$fine"
mutation "it does so on an old driver" a_free_waits pointers.rs '' 'api::synchronize_context(context)' "$fine"
mutation "a stream's free is its own until it is reached" reused_in_order arena.rs '' '!lane.last_free.is_pending()' true
mutation "closing an import waits for the GPU" ipc_works ipc/import.rs '' \
    'api::synchronize_context(Some(import.seen_as.context))' "$fine"
mutation "shared memory stays put" an_exported_page card/contents.rs '' 'self.policy.pin(&addresses)' '()'
mutation "a private pool's memory is kept" a_graph_may_use card/contents.rs '= ' is_private false
mutation "so is what a graph is captured with" was_captured_with work.rs '' 'note_captured(call.origin, work)' '()'
mutation "a freed temporary is kept" a_temporary_outlives card/contents.rs '' '!is_named(addresses)' true
mutation "a pool is believed only about its own blocks" is_not_believed requests.rs 'pool: ' 'pool_in(module)' \
    'Some(Framework::PyTorch)'
mutation "a block with no array is data" gets_no_array card/contents.rs 'in ' 'std::mem::take(&mut self.undecided)' 'Vec::new()'
mutation "no work runs without frames" has_no_memory card/contents.rs '' 'self.lacks_frames || !self.table.is_up_to_date()' false
mutation "unloaded kernels are forgotten" an_unloaded_kernels parameters.rs '' 'sizes.clear()' '()'

# The copy has a target folder of its own, so that no other test can come to use a mutated hook.
CARGO_TARGET_DIR=$copy/target cargo test --quiet --no-run --message-format=json -p vramscope --test run >built.json ||
    fail "$(jq -r 'select(.message.level == "error").message.rendered' built.json)"
program=$(jq -r 'select(.executable and .target.name == "run").executable' built.json)

# passes WORD: runs the tests that have it in their names.
passes() {
    "$program" "$1" >log 2>&1
}

expect_all_to_be_caught
