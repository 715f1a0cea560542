# Runs the manual's fragments of C, in the setting that fragments.c.in gives each, in a project made
# from the README's lines of CMake.
. "$SOURCE/tests/integration/support.sh"

# Saves each block as PAGE_NUMBER.LANGUAGE, counting each language's apart.
for page in "$SOURCE"/README.md "$SOURCE"/docs/{c-api,compiler-library}.md; do
    awk -v page="$(basename "$page" .md)" '
        /^```/ { kind = substr($0, 4); file = kind ? page "_" ++count[kind] "." kind : ""; next }
        file { print > file }' "$page"
done
cp "$SOURCE/tests/manual/fragments.c.in" main.c
for fragment in *_[0-9].c; do
    grep -qF "\"$fragment\"" main.c || fail "nothing runs $fragment"
done

cp README_1.yaml matmul.yaml
cp "$SOURCE/tests/examples/argmax.yaml" "$SOURCE/examples/check.h" .
mkdir variants
printf 'kernel: matmul\ninclude: [../matmul.yaml]\nvariants: {f16: {BK: 64}}\n' >variants/matmul_f16.yaml
cat >row_sums.yaml <<'END'
kernel: row_sums
define: {WIDTH: 1}
params: {x: "in f32[ROWS, WIDTH]", y: "out f32[ROWS]", ROWS: dim}
grid: {r: ROWS}
body:
  - y[r] = sum[i in WIDTH by 256](x[r, i])
END
cat - README_1.cmake compiler-library_1.cmake >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.21)
project(app C)
add_executable(app main.c)
END
cat >>CMakeLists.txt <<'END'
ptxloom_add_kernels(more PREFIX app SPECS argmax.yaml variants/matmul_f16.yaml TARGETS sm_80)
target_link_libraries(app PRIVATE more)
END
ok cmake -B build -DCMAKE_PREFIX_PATH="$BUILD" -DCMAKE_C_FLAGS="-Wall -Werror"
ok cmake --build build
PTXLOOM_EMULATOR_DEVICES=4 ok build/app
