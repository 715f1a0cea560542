# run_python.sh PYTHON ARGUMENT...: skips the test without NEEDED_PROGRAMS and NEEDED_MODULES.
python=$1
shift
for name in $NEEDED_PROGRAMS; do
    command -v "$name" >/dev/null || { echo "This needs $name."; exit 77; }
done
for name in $NEEDED_MODULES; do
    "$python" -c "import $name" || exit 77
done
exec "$python" -B "$@"
