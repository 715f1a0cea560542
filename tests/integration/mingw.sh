# A cross build for Windows.
. "$SOURCE/tests/integration/support.sh"
need x86_64-w64-mingw32-gcc
cross=(-S project -DFROM_FOLDER="$SOURCE" -DCMAKE_SYSTEM_NAME=Windows -DPTXLOOM_WERROR=ON
    -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc)
expect 1 cmake "${cross[@]}" -B without
logged PTXLOOM_EXECUTABLE

ok cmake "${cross[@]}" -B build -DPTXLOOM_EXECUTABLE="$ptxloom"
ok cmake --build build --parallel 2
not_logged warning
grep -qa nvcuda.dll build/app.exe || fail "the program does not know the driver's name"
ok x86_64-w64-mingw32-objdump -p build/app.exe
! grep 'DLL Name' log | grep -viE 'kernel32|msvcrt' || fail "the program needs more than the C library"

# Nor may the runtime or a generated file use what MSVC lacks, as far as GCC can tell.
plain=(x86_64-w64-mingw32-gcc -std=c11 -I"$SOURCE" "$runtime_include" "$SOURCE"/runtime/*.c
    build/app_kernels.ptxloom/app/*.c)
ok "${plain[@]}" -fsyntax-only -DPTXLOOM_WITH_SHORTCUTS -pedantic-errors -Werror=vla -Werror=pointer-arith
ok "${plain[@]}" -M
! grep -E 'stdatomic|pthread|unistd|threads\.h' log || fail "MSVC has no such header"
