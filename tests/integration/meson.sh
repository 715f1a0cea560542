# The Meson example, against a moved install.
. "$SOURCE/tests/integration/support.sh"
need meson ninja pkg-config
install_moved "$top/moved"
cp -R "$SOURCE"/examples/{meson,own_spec,check.h} .
PKG_CONFIG_PATH=$top/moved/lib/pkgconfig ok meson setup build meson
ok meson test -C build --print-errorlogs
ok ninja -C build
logged "no work to do"
sed -i 's/alpha \* x/alpha * 2 * x/' own_spec/saxpy.yaml
ok ninja -C build
expect 1 build/own_spec
logged "y = 14 28 42"
