# commands.sh PAGE...: runs the pages' one-line examples of `ptxloom ptx` and `ptxloom explain`, with
# no emulation. Those of the other commands need a GPU, input files or minutes.
. "$SOURCE/tests/integration/support.sh"
cp "$SOURCE/tests/examples/matmul.yaml" "$SOURCE/specs/gemm/gemm.yaml" .
ln -s "$SOURCE/tests" tests

grep -hE '^ptxloom (ptx|explain) ' "$@" >commands
while read -r -a words; do
    [ "${words[1]}" = ptx ] || [[ ${words[*]} == *--no-run* ]] || words+=(--no-run)
    ok "$ptxloom" "${words[@]:1}"
done <commands
