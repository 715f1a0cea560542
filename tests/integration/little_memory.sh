# However little memory there is, the program says so or else succeeds.
. "$SOURCE/tests/integration/support.sh"
limited() { (ulimit -v "$1" && shift && exec "$ptxloom" "$@") >log 2>&1; }
least=1024
until limited $least --version; do least=$((least + 256)); done 2>/dev/null

refusals=0
for ((kib = least + 512; ; kib += 256)); do
    status=0
    limited $kib build "$SOURCE/tests/examples/matmul.yaml" -o out || status=$?
    [ $status != 0 ] || break
    [ $status = 1 ] || fail "with $kib KiB the status was $status"
    logged memory
    [ -z "$(ls out 2>/dev/null)" ] || fail "with $kib KiB a file was left"
    refusals=$((refusals + 1))
done
[ $refusals -gt 0 ] || fail "memory never ran out"
