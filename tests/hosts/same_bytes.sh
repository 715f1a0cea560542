# same_bytes.sh SOURCE NATIVE COMMAND...: another host's ptxloom writes what this machine's does.
set -euo pipefail
source=$1 native=$2
shift 2
rm -rf same_bytes
mkdir same_bytes
cd same_bytes
cp -R "$source/tests/integration/project" project
mapfile -t specs < <(grep -l '^kernel:' "$source"/tests/examples/*.yaml)
specs+=("$source"/tests/kernels/{every_cast,math_functions}.yaml)

generate() {
    local folder=$1
    shift
    "$@" build "${specs[@]}" -o "$folder"
    "$@" build "$source"/specs/rows/*.yaml -o "$folder/rows"
    # Twice, so that files are replaced too.
    for _ in 1 2; do
        "$@" build project/add.yaml -I project/parts -o app --depfile app/add.d
    done
    mv app "$folder"
    "$@" ptx "$source/specs/gemm/gemm.yaml" --variant f16_rcr --target sm_90a >"$folder/gemm.ptx"
}
generate native "$native"
generate other "$@"
diff -r native other | head -n 40

if "$@" build project/add.yaml -I project/parts -o app --depfile project/../project/add.yaml; then
    echo "an input was replaced"
    exit 1
fi
