#!/usr/bin/env bash
# The outputs in docs/recipes.md are what the binary prints for the recorded traces and the models' configurations.
# With UPDATE=1 it rewrites them instead. Read the text around a block that changes: it may quote the figures.
set -euo pipefail
# shellcheck source=tests/system/prelude.bash
. tests/system/prelude.bash

build_vramscope
make_work_folder
use_vramscope
page=$root/docs/recipes.md
cp -R crates/cli/tests/recorded/*.{trace,log} crates/llm/tests/fixtures/llama-8b "$work"
cd "$work"

# only_paragraphs 1,3: those paragraphs of the input, with `...` for each gap. With no numbers, all of it.
only_paragraphs() {
    awk -v RS= -v wanted="$1" '
        wanted == "" || index("," wanted ",", "," NR ",") { print (last == NR - 1 ? (last ? "\n" : "") : "...\n") $0; last = NR }
        END { if (last < NR) print "..." }'
}

# A block opens with "```console" or "```console paragraphs=1,3". Its first line is the command, and the rest its output.
while IFS= read -r line; do
    printf '%s\n' "$line"
    [[ $line =~ ^'```console'( paragraphs=([0-9,]+))?$ ]] || continue
    paragraphs=${BASH_REMATCH[2]}
    IFS= read -r command
    [[ $command == '$ vramscope '* ]] || fail "a console block starts with: $command"
    # Status 1 is an answer: it does not fit, or the gate fails.
    bash -c "${command#'$ '}" </dev/null >output || [ $? = 1 ] || fail "$command"
    printf '%s\n' "$command"
    only_paragraphs "$paragraphs" <output
    while IFS= read -r line && [ "$line" != '```' ]; do :; done
    echo '```'
done <"$page" >current.md

has current.md '^\$ vramscope '
[ -z "${UPDATE:-}" ] || cp current.md "$page"
diff -u "$page" current.md || fail "docs/recipes.md is out of date. To rewrite it: UPDATE=1 tests/system/run recipes"

# What tests/recipes/follow.sh takes from the page, it puts in single quotes after one of these words.
grep -E "^ *(follow|edit) " "$root/tests/recipes/follow.sh" | grep -oP "'\K[^']+(?='( |$))" | grep -v '^ *$' >quoted
while IFS= read -r text; do
    grep -qF -- "$text" "$page" || fail "tests/recipes/follow.sh follows what docs/recipes.md does not say: $text"
done <quoted
echo "recipes: ok"
