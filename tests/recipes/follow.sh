#!/usr/bin/env bash
# Follows the recipes of docs/recipes.md from a wheel in a fresh environment: first the failure, and then the advice.
#
# Usage: follow.sh WHEEL [training|model|small_card|leak|ci|address_limit]...
#
# Needs a GPU with 70 GiB free, 32 GiB of RAM, nvcc, and a python3 with PyTorch and transformers, but no network or Rust.
# Each recipe leaves its traces, outputs and transcript in a folder under target/recipes, or under $RESULTS.
set -uo pipefail

here=$(realpath "$(dirname "$0")")
root=$(realpath "$here/../..")
# The recipes of a lane run in turn, and the lanes side by side. The solver takes up to 40 GiB, so it has the card first.
solver_lane=(address_limit small_card)
lanes=(training "model ci" leak)

# ---- Steps. tests/system/recipes.sh checks that whatever `follow` and `edit` get in single quotes is on the page.

stop() {
    echo "FAIL: $*"
    exit 1
}

# A recipe goes on after a check has failed, so that one visit to a GPU shows every fault and saves every output.
fail() { echo "FAIL: $*"; }

# attempt NAME STATUS COMMAND: runs a command line, keeps its output in NAME.txt, and expects that exit status.
attempt() {
    local status=0
    echo "\$ $3"
    timeout --kill-after=5 150 bash -c "$3" </dev/null >"$1.txt" 2>&1 || status=$?
    cat "$1.txt"
    [ "$status" = "$2" ] || fail "$1 exited $status, and not $2"
}

# The same, for a command of the page. With CARD set, `run` gets that as its --limit, to stand for a card that small.
follow() { attempt "$1" "$2" "${3/vramscope run /vramscope run ${CARD:+--limit $CARD }}"; }

# edit FILE OLD NEW...: puts the new lines in place of the old one.
edit() {
    local text new
    text=$(<"$1") new=$(printf '%s\n' "${@:3}")
    [[ $text == *"$2"* ]] || stop "$1 has no line: $2"
    printf '%s\n' "${text/"$2"/"$new"}" >"$1"
}

# says NAME TEXT: that output has the text, wherever its lines break.
says() { [[ $(tr -s ' \n' ' ' <"$1.txt") == *"$2"* ]] || fail "$1.txt does not say: $2"; }

# holds TRACE CONDITION: a Python expression is true of the fields of the trace's report.
holds() {
    vramscope report "$1" --json |
        python -c 'import json, sys; sys.exit(not eval(sys.argv[1], json.load(sys.stdin)))' "$2" ||
        fail "$1 does not satisfy: $2"
}

ran_out() { holds "$1" 'any(found["kind"] == "out_of_memory" and found["outcome"] == "fatal" for found in findings)'; }

# Near a limit, PyTorch may be refused once, empty its cache and go on.
is_healthy() {
    holds "$1" 'complete and completion["state"] == "succeeded" and request'
    holds "$1" 'all(found.get("outcome") == "recovered" for found in findings)'
}

# ---- The recipes

use_expandable_segments() { export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True; }

fuse_the_optimizer() {
    edit train.py 'optimizer = torch.optim.AdamW(model.parameters(), 1e-5)' 'optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)'
}

quarter_the_batch() {
    edit train.py 'torch.randint(0, 128256, (4, 1024), device="cuda")' 'torch.randint(0, 128256, (1, 1024), device="cuda")'
}

# Each version of a script gets a folder of its own, since a report quotes its lines only while the file is unchanged.
copy_script_to() {
    mkdir "$1"
    cp "$2" "$1"
    cd "$1"
}

recipe_training() {
    cp "$root/tests/gpu/train.py" .
    CARD=23.5GiB
    follow failed 1 'vramscope run -o failed.trace -- python train.py'
    CARD=
    ran_out failed.trace
    holds failed.trace 'advice'
    sed '/^vramscope: /,$d' failed.txt >train.log
    follow explain 0 'vramscope explain train.log'
    says explain "Out of memory: PyTorch failed to get"

    follow finetune 0 'vramscope run -o finetune.trace -- python train.py'
    holds finetune.trace 'fit["target_card"] == "4090" and fit["levers"] == ["fused_optimizer", "batch_size"]'
    says finetune "1/4 of the batch"

    use_expandable_segments
    (
        copy_script_to smaller-batch train.py
        fuse_the_optimizer
        quarter_the_batch
        follow fixed 0 'vramscope run -o fixed.trace --limit 23.5GiB -- python train.py'
        is_healthy fixed.trace
    )
    copy_script_to checkpointing train.py
    fuse_the_optimizer
    edit train.py 'optimizer = torch.optim' 'model.gradient_checkpointing_enable({"use_reentrant": False})' 'optimizer = torch.optim'
    follow fixed 0 'vramscope run -o fixed.trace --limit 23.5GiB -- python train.py'
    is_healthy fixed.trace
}

recipe_model() {
    cp -R "$here/generate.py" "$root/crates/llm/tests/fixtures/llama-8b" .
    follow plan 1 'vramscope plan --model llama-8b --context 32k --gpu 4090'
    says plan "It fits with a context of 27,904 tokens"
    follow way-out 0 'vramscope plan --model llama-8b --context 27904 --gpu 4090'
    follow vllm 0 'vramscope plan --model llama-8b --engine vllm --context 8k --batch 4 --gpu 4090'
    follow gguf 0 'vramscope plan --model llama-8b --quant Q4_K_M --context 64k --gpu 4090'
    follow qlora 0 'vramscope plan --model llama-8b --train qlora --checkpointing --gpu 4090'

    use_expandable_segments
    attempt too-long 1 "vramscope run -o too-long.trace --limit 23.5GiB -- python generate.py llama-8b 32768"
    ran_out too-long.trace
    follow generate 0 'vramscope run -o generate.trace --limit 23.5GiB -- python generate.py llama-8b 27904'
    is_healthy generate.trace
}

build_solver() { nvcc -O2 -g -arch=native "$here/solver.cu" -o solver; }

recipe_small_card() {
    build_solver
    follow limit 1 'vramscope run -o limit.trace --limit 16G -- ./solver 25 1083'
    ran_out limit.trace
    follow spill 0 'vramscope run -o spill.trace --limit 16G --spill -- ./solver 25 1083'
    is_healthy spill.trace
    says spill "Spilled to RAM"

    cp "$root/tests/gpu/train.py" .
    follow paged 0 'vramscope run -o paged.trace --limit 23.5GiB --spill -- python train.py'
    is_healthy paged.trace
    says paged "Paging would stop on a GPU with"

    follow need 0 'vramscope need -- ./solver 25 1083'
    limit=$(grep -oP -- '--limit \K\w+' need.txt)
    attempt enough 0 "vramscope run -o enough.trace --limit $limit -- ./solver 25 1083"
    rm solver
}

recipe_leak() {
    cp "$here/evaluate.py" .
    follow leak 0 'vramscope run -o leak.trace -- python evaluate.py' >leak.log &
    job=$!
    until [[ $(vramscope report --now leak.trace 2>&1) == *"will be full"* ]]; do
        kill -0 $job 2>/dev/null || break
        sleep 1
    done
    # The rate is better known after a few more seconds.
    sleep 3
    follow now 0 'vramscope report --now leak.trace'
    wait $job
    cat leak.log
    rm leak.log
    says now "will be full"
    line=$(grep -n 'model(batch)' evaluate.py | cut -d: -f1)
    grep -qE "/min .*evaluate.py:$line" now.txt || fail "report --now gives no rate for line $line"
    holds leak.trace "any(found['kind'] == 'steady_growth' and found['frame']['line'] == $line for found in findings)"
    holds leak.trace 'request is None'
    says leak "These are activations"

    copy_script_to mended evaluate.py
    edit evaluate.py 'losses.append(loss)' 'losses.append(loss.item())'
    follow mended 0 'vramscope run -o mended.trace -- python evaluate.py'
    is_healthy mended.trace
}

# The main branch has the training recipe's changes. One pull request loses the fused optimizer, and one is harmless.
recipe_ci() {
    cp "$root/tests/gpu/train.py" .
    quarter_the_batch
    cp train.py unfused.py
    fuse_the_optimizer
    follow main 0 'vramscope run -o main.trace -- python train.py'
    (
        copy_script_to regression main.trace
        mv ../unfused.py train.py
        follow branch 0 'vramscope run -o branch.trace -- python train.py'
        follow diff 1 'vramscope diff main.trace branch.trace --fail-above 5%'
        says diff "The gate fails. Need on GPU"
        says diff "train.py:15"
        follow comment 1 'vramscope diff main.trace branch.trace --fail-above 5% --markdown > comment.md'
        grep -qF "The gate fails" comment.md || fail "comment.md has no verdict"
    )
    copy_script_to harmless train.py
    cp ../main.trace .
    follow branch 0 'vramscope run -o branch.trace -- python train.py'
    follow diff 0 'vramscope diff main.trace branch.trace --fail-above 5%'
}

recipe_address_limit() {
    build_solver
    (
        ulimit -v 1048576
        follow doctor 1 'vramscope doctor'
        says doctor "vramscope run --slim"
        follow address-limit 1 'vramscope run -o address-limit.trace -- ./solver 1 40960'
        holds address-limit.trace 'findings[0]["cause"] == "address_space_limit"'
        follow slim 0 'vramscope run -o slim.trace --slim -- ./solver 1 40960'
        is_healthy slim.trace
    )
    follow plan 1 'vramscope plan 40GiB --gpu h200 --address-limit 1G'
    limit=$(grep -oP '^ +\Kulimit -v \d+$' plan.txt)
    attempt raised 0 "$limit; vramscope run -o raised.trace -- ./solver 1 40960"
    rm solver
}

# ---- Running them

has_passed() { grep -q '^Followed to the end' "$results/$1/transcript" && ! grep -q ^FAIL: "$results/$1/transcript"; }

# Runs those of the given recipes that were asked for, each in a shell of its own.
run_lane() {
    local name start
    for name in "$@"; do
        [[ " ${wanted[*]} " == *" $name "* ]] || continue
        start=$SECONDS
        rm -rf "${results:?}/$name"
        mkdir -p "$results/$name"
        (
            set -eE
            trap 'echo "FAIL: line $LINENO: $BASH_COMMAND" >&2' ERR
            cd "$results/$name"
            "recipe_$name"
            echo "Followed to the end."
        ) >"$results/$name/transcript" 2>&1
        if has_passed "$name"; then
            echo "ok      $name, $((SECONDS - start)) s"
        else
            echo "FAILED  $name, $((SECONDS - start)) s"$'\n'"$(grep ^FAIL: "$results/$name/transcript")"
        fi
    done
}

# --system-site-packages reaches only the base interpreter's packages, and PyTorch is often in a virtual environment. So
# the new one is also given the folders of the python3 that made it.
install_wheel() {
    local packages
    packages=$(python3 -c 'import site; print(*site.getsitepackages(), sep="\n")') &&
        python3 -m venv --system-site-packages --without-pip "$environment" &&
        PATH=$environment/bin:$PATH:/usr/local/cuda/bin &&
        echo "$packages" >"$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/outer.pth" &&
        python -m pip install --quiet --disable-pip-version-check --no-index --ignore-installed "$1" &&
        [ "$(command -v vramscope)" = "$environment/bin/vramscope" ]
}

read -ra wanted <<<"${solver_lane[*]} ${lanes[*]}"
[ -f "${1:-}" ] || stop "usage: follow.sh WHEEL [RECIPE...], where the recipes are: ${wanted[*]}"
for name in "${@:2}"; do
    [[ " ${wanted[*]} " == *" $name "* ]] || stop "there is no recipe $name. There are: ${wanted[*]}"
done
[ $# = 1 ] || wanted=("${@:2}")

results=$(realpath -m "${RESULTS:-$root/target/recipes}")
environment=$(mktemp -d)
trap 'rm -rf "$environment"' EXIT
install_wheel "$1" || stop "the wheel could not be installed"
unset PYTORCH_CUDA_ALLOC_CONF PYTORCH_ALLOC_CONF CARD
export HF_HUB_OFFLINE=1

run_lane "${solver_lane[@]}"
for lane in "${lanes[@]}"; do
    read -ra names <<<"$lane"
    run_lane "${names[@]}" &
done
wait

echo "The outputs and traces are in $results, after $SECONDS s."
for name in "${wanted[@]}"; do
    has_passed "$name" || exit 1
done
