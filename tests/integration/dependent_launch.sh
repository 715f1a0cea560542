# Under --dependent-launch each entry waits before it touches memory, and takes none as constant. The
# emulator runs kernels one after another, so only the PTX can show that.
. "$SOURCE/tests/integration/support.sh"
for spec in "$SOURCE"/examples/demo/{matmul,rmsnorm,argmax}.yaml; do
    ok "$ptxloom" ptx "$spec" --target sm_90a --dependent-launch
    awk '/\.entry/ { general = /_general/; waited = 0 }
         /griddepcontrol\.wait/ { waits += waited = 1 }
         !general && (/\.nc\./ || (!waited && /\.global|launch_dependents/)) { early = 1; print }
         END { exit early || !waits }' log || fail "$spec may touch memory too early"
    ok "$ptxloom" test "$spec" --case 1 --dependent-launch
done

# Without it, only the passes of one launcher overlap.
ok "$ptxloom" ptx "$SOURCE/examples/demo/rmsnorm.yaml" --target sm_90a --for ROWS=4096,N=4096
not_logged griddepcontrol
