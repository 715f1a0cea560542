# Machine code is embedded, is what a first launch loads, and leaves the PTX as the fallback.
. "$SOURCE/tests/integration/support.sh"
need ptxas
ok cmake -S project -B build -DCMAKE_PREFIX_PATH="$BUILD" -DKERNEL_OPTIONS=CUBIN
ok cmake --build build
runs_rightly build/app # the emulator takes no machine code

made=build/app_kernels.ptxloom
ok "$CC" -std=c99 -Wall -Wextra -pedantic -Werror -I"$SOURCE" -I$made "$runtime_include" \
    project/count_loads.c $made/app/add.c "${runtime_libraries[@]}" -o count
PTXLOOM_DRIVER=$BUILD/tests/runtime/libidle_driver.so ok ./count
logged "80:cubin 86:cubin 90:cubin 103:cubin 110:ptx 121:cubin 80:ptx"

# The bytes that the driver gets are those that ptxas wrote.
cat >keeping_ptxas <<'END'
#!/bin/sh
ptxas "$@" && cp "$4" last.cubin
END
chmod +x keeping_ptxas
ok "$ptxloom" build project/sum.yaml --cubin --ptxas ./keeping_ptxas --targets sm_86 -o .
cat >dump.c <<'END'
#include "sum.c"
#include <stdio.h>
int main(void) {
    const ptxloom_image *image = &sum_kernel.plans[sum_kernel.plan_count - 1].images[1];
    for (uint32_t i = 0; i < image->chunk_count; i++)
        fwrite(image->chunks[i].bytes, 1, image->chunks[i].length, stdout);
}
END
ok "$CC" -std=c99 "$runtime_include" dump.c "${runtime_libraries[@]}" -o dump
./dump | cmp - last.cubin

# An older ptxas serves for the targets that it knows, unless a newer one was asked for.
printf '#!/bin/sh\ncase $1 in *sm_1*) exit 1 ;; esac\nexec ptxas "$@"\n' >older_ptxas
chmod +x older_ptxas
ok "$ptxloom" build project/sum.yaml --cubin --ptxas ./older_ptxas -o older
expect 1 "$ptxloom" build project/sum.yaml --cubin --ptxas ./older_ptxas --targets sm_100f -o older

ok "$ptxloom" build project/add.yaml -I project/parts --prefix app --cubin -o again
ok cmp again/add.c $made/app/add.c
expect 1 env PATH=/nowhere "$ptxloom" build project/sum.yaml --cubin -o none
logged "cannot run ptxas"
[ ! -e none ] || fail "a failed build wrote something"
