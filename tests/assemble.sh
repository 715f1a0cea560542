#!/usr/bin/env bash
# assemble.sh PTXLOOM SPEC TARGET...
# ptxas must take every entry for every target, and may spill registers only in general entries,
# or as many bytes as MOST_SPILLED says.
# Its machine code must leave the registers of a running wgmma alone.
set -euo pipefail
ptxloom=$1 spec=$2 status=0
shift 2
command -v ptxas >/dev/null || { echo "This needs the CUDA toolkit's ptxas."; exit 77; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for target in "$@"; do
    "$ptxloom" ptx "$spec" --target "$target" >"$work/module.ptx"
    ptxas -v -arch="$target" "$work/module.ptx" -o "$work/module.cubin" 2>"$work/log" ||
        { cat "$work/log"; exit 1; }
    awk -v target="$target" -v most="${MOST_SPILLED:-0}" \
        -v expected="$(grep -c '\.entry' "$work/module.ptx")" '
        /Function properties for/ { entry = $NF }
        /spill stores/ {
            seen++
            if (($5 > most || (!most && $9 > 0)) && entry !~ /_general$/) { print target, entry ":", $0; bad = 1 }
        }
        /C75[0-9][0-9]/ { print target ":", $0; bad = 1 }
        END { print target ":", seen + 0, "of", expected, "entries"; exit bad || seen != expected }
    ' "$work/log"
    grep -q wgmma "$work/module.ptx" || continue
    if command -v nvdisasm >/dev/null && command -v python3 >/dev/null; then
        python3 -B "$(dirname "$0")/../bench/peers/sass_hazards.py" "$work/module.cubin"
    else
        echo "Checking wgmma's registers needs nvdisasm and Python 3."
        status=77
    fi
done
exit $status
