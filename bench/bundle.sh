#!/bin/sh
# `./dev bundle [FILE]`: packs the sources with what `./dev gpu` needs on a Linux machine that has a
# compiler, CUDA, NumPy and no network: this machine's libyaml and cmocka, and, if pip can fetch them,
# gguf and builds of CMake, Ninja and pkgconf that run on any distribution.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
output=${1:-ptxloom-gpu.tar.gz}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
vendor=$work/ptxloom/vendor
mkdir -p "$vendor/bin" "$vendor/include" "$vendor/lib/pkgconfig"

if [ -e "$root/.git" ]; then
    git -C "$root" ls-files -z --cached --others --exclude-standard -- ':!*.tar.gz' |
        tar -C "$root" --null --ignore-failed-read -T - -cf -
else
    tar -C "$root" --exclude='./build*' --exclude=./vendor --exclude='*.tar.gz' -cf - .
fi | tar -C "$work/ptxloom" -xf -

# vendor PACKAGE HEADER LIBRARY: the files that the compiler would use here.
vendor() {
    # shellcheck disable=SC2046
    cp $(echo "#include <$2>" | cc $(pkg-config --cflags "$1") -M -x c - | tr ' ' '\n' | grep "/$2$") \
        "$vendor/include"
    folder=$(pkg-config --variable=libdir "$1")
    [ -e "$folder/$3.so" ] || folder=$(dirname "$(cc -print-file-name="$3.so")")
    cp -P "$folder/$3"*.so* "$vendor/lib"
}
vendor yaml-0.1 yaml.h libyaml
vendor cmocka cmocka.h libcmocka
cat >"$vendor/lib/pkgconfig/cmocka.pc" <<END
prefix=\${pcfiledir}/../..
Name: cmocka
Description: A unit testing framework for C
Version: $(pkg-config --modversion cmocka)
Cflags: -I\${prefix}/include
Libs: -L\${prefix}/lib -lcmocka
END

if python3 -m pip install --quiet --only-binary :all: --no-deps --target "$work/tools" \
    'cmake==3.31.*' ninja pkgconf; then
    cp "$work/tools/cmake/data/bin/cmake" "$work/tools/cmake/data/bin/ctest" \
        "$work/tools/bin/ninja" "$vendor/bin"
    cp -R "$work/tools/cmake/data/share" "$vendor"
    mkdir "$vendor/pkgconf"
    cp -R "$work/tools"/pkgconf* "$vendor/pkgconf"
    ln -s ../pkgconf/pkgconf/.bin/pkgconf "$vendor/bin/pkg-config"
else
    echo "./dev bundle: the other machine will need its own CMake, Make and pkg-config" >&2
fi
# gguf imports PyYAML, which serves any version of Python once its compiled part is gone.
# shellcheck disable=SC2046
if python3 -m pip install --quiet --only-binary :all: --no-deps --no-compile --target "$vendor/python" \
    $(grep -i '^\(gguf\|pyyaml\)==' "$root/.ci/requirements.txt"); then
    rm -rf "${vendor:?}/python/bin" "$vendor"/python/yaml/*.so
else
    echo "./dev bundle: the other machine will need its own gguf" >&2
fi

tar -C "$work" -czf "$output" ptxloom
echo "$output: $(($(wc -c <"$output") / 1000000 + 1)) MB. On the other machine:"
echo "  tar xf $(basename "$output") && cd ptxloom && ./dev gpu"
