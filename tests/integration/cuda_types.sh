# C++ passes pointers to CUDA's own narrow floats without a cast, but not to the wrong ones.
. "$SOURCE/tests/integration/support.sh"
need c++ nvcc
cat >widen.yaml <<'END'
kernel: widen
params:
  a: in f16[N]
  b: in bf16[N]
  y: out f16[N]
  N: dim
grid: {i: N by 32}
body:
  - y[i] = a[i] + f32(b[i])
END
cat >main.cpp <<'END'
#include "widen.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T> static T *on_device(float value) {
    T host = value;
    void *device;
    ptxloom_malloc(&device, sizeof host);
    ptxloom_upload(NULL, device, &host, sizeof host);
    return static_cast<T *>(device);
}

int main() {
    __half *a = on_device<__half>(1), *y = on_device<__half>(0), *z = on_device<__half>(0), sum;
    __nv_bfloat16 *b = on_device<__nv_bfloat16>(2);
    ptxloom_stream stream = NULL;
    ptxloom_sharding sharding = {{{"N", 1}, {NULL, 0}}, &stream, 1};
    __half *ys[] = {y};
    ptxloom_status (*plain)(ptxloom_stream, const ptxloom_f16 *, const ptxloom_bf16 *, ptxloom_f16 *,
                            int64_t) = widen;
    if (widen(NULL, static_cast<const __half *>(a), SECOND, y, 1) ||
        widen_sharded(&sharding, ys, &b, &z, 1) ||
        widen(0, z, b, reinterpret_cast<ptxloom_f16 *>(a), 1) || plain(NULL, NULL, NULL, NULL, 0) ||
        ptxloom_download(NULL, &sum, a, sizeof sum))
        return 1;
    return float(sum) != 7;
}
END
ok "$ptxloom" build widen.yaml -o .
ok "$CC" "$runtime_include" -c widen.c
cuda=(-isystem "$(dirname "$(realpath "$(command -v nvcc)")")/../include")
ok c++ -std=c++17 -Wall -Wextra -Werror "$runtime_include" "${cuda[@]}" -DSECOND=b main.cpp widen.o \
    "${runtime_libraries[@]}" -o program
ok ./program
expect 1 c++ -std=c++17 -fsyntax-only "$runtime_include" "${cuda[@]}" -DSECOND=a main.cpp
logged ptxloom_bf16
