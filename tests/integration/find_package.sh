# From an install that has been moved.
. "$SOURCE/tests/integration/support.sh"
install_moved "$PWD/moved"
! grep -rlF -e "$top/first" -e "$BUILD" -e "$SOURCE" moved/lib/cmake moved/lib/pkgconfig ||
    fail "the install names a folder that it came from"

ok cmake -S project -B build -DCMAKE_PREFIX_PATH="$PWD/moved" \
    -DSHIPPED_EXAMPLE="$SOURCE/examples/shipped_kernel" -DKERNEL_OPTIONS="TARGETS;sm_80;sm_89"
ok cmake --build build
runs_rightly build/app
ok build/shipped/shipped_kernel
LD_DEBUG=libs ok build/app
logged "moved/lib/libptxloom-emulator.so"
ok nm build/shipped/shipped_kernel
logged loom_softmax_f32
not_logged loom_gemm
ok grep -ao 'entry softmax_[bf0-9]*' build/shipped/shipped_kernel
logged softmax_f32
not_logged softmax_f16

ok env -u PTXLOOM_DRIVER ctest --test-dir build
logged "0 tests failed out of 2"

# The moved program finds the shipped specs and the emulator.
printf 'kernel: mine\ninclude: [rows/swiglu.yaml]\n' >mine.yaml
ok moved/bin/ptxloom build mine.yaml -o out --depfile mine.d
grep -qF 'moved/share/ptxloom/specs/rows/swiglu.yaml' mine.d || fail "another copy was included"
ok env -u PTXLOOM_DRIVER moved/bin/ptxloom test project/sum.yaml

cp project/sum.yaml project/twin.yaml
ok cmake build -DMORE_SPECS=twin.yaml
! cmake --build build >log 2>&1 || fail "two launchers got one name"
logged "the C name app_sum"
