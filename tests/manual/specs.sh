#!/bin/sh
# specs.sh PTXLOOM PAGE...: tests each spec that a page shows. YAML with no `kernel` is a fragment.
# One that starts with `# NAME.yaml` is saved under that name, for the others to include.
set -eu
ptxloom=$1
shift
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
for page in "$@"; do
    folder=$top/$(basename "$page" .md)
    mkdir "$folder"
    awk -v folder="$folder" '
        /^```/ { starts = /yaml/; file = ""; next }
        starts { file = folder "/" (/^# [a-z_]+\.yaml$/ ? $2 : "line" NR ".yaml"); starts = 0 }
        file { print > file }' "$page"
done
cd "$top"
specs=$(grep -l '^kernel:' -- */*.yaml)
for spec in $specs; do
    echo "$spec"
    "$ptxloom" test "$spec" --sample
done
