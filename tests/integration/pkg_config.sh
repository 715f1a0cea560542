# From a plain Makefile, with pkg-config and a moved install.
. "$SOURCE/tests/integration/support.sh"
need make pkg-config
install_moved "$top/moved"
export PKG_CONFIG_PATH=$top/moved/lib/pkgconfig
ok make -C project
runs_rightly project/main
ok make -C project --question

touch "project/parts/the factor.yaml"
ok make -C project
logged "build add.yaml"
not_logged sum.yaml

# shellcheck disable=SC2046
ok "$CC" "$SOURCE/examples/shipped_kernel/main.c" $(pkg-config --cflags --libs ptxloom) -o shipped
ok ./shipped
# shellcheck disable=SC2046
ok "$CC" "$SOURCE/examples/specialize/main.c" $(pkg-config --cflags --libs ptxloom-compiler) -o specialize
ok ./specialize
ok cmake -S "$SOURCE/examples/specialize" -B by_cmake -DCMAKE_PREFIX_PATH="$top/moved"
ok cmake --build by_cmake
ok by_cmake/specialize
