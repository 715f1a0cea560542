/* Words that people bring from C, CUDA, Python, NumPy and Triton, and what to write instead. */
#include "generator/frontend/habits.h"

#include <string.h>

enum { VALUE = HABIT_NAME | HABIT_CALL };

static const struct {
    unsigned places;
    const char *words, *advice;
} habits[] = {
    {VALUE, " float64 double fp64 ", "write `f64`"},
    {VALUE, " float32 float fp32 single ", "write `f32`"},
    {VALUE, " float16 half fp16 __half ", "write `f16`"},
    {VALUE, " bfloat16 bfloat __nv_bfloat16 ", "write `bf16`"},
    {VALUE, " fp8 f8 float8 ", "write `e4m3` or `e5m2`"},
    {VALUE, " float8_e4m3fn fp8_e4m3 ", "write `e4m3`"},
    {VALUE, " float8_e5m2 fp8_e5m2 ", "write `e5m2`"},
    {VALUE, " int8 int8_t s8 char ", "write `i8`"},
    {VALUE, " uint8 uint8_t byte uchar ", "write `u8`"},
    {VALUE, " int16 int16_t s16 short ", "write `i16`"},
    {VALUE, " uint16 uint16_t ", "write `u16`"},
    {VALUE, " int32 int32_t s32 int ", "write `i32`, or `dim` for a size"},
    {VALUE, " uint32 uint32_t uint unsigned ", "write `u32`"},
    {VALUE, " int64 int64_t s64 long ", "write `i64`, or `dim` for a size"},
    {VALUE, " uint64 uint64_t size_t ", "write `u64`, or `dim` for a size"},
    {VALUE, " boolean i1 ", "write `bool`"},
    {VALUE, " fabs fabsf ", "write `abs`"},
    {VALUE, " maximum ", "write `max`"},
    {VALUE, " amax ",
     "write max[k](x) for the largest value, or max[k](abs(x)) for the largest magnitude"},
    {VALUE, " fmax fmaxf ",
     "to pass over a NaN as it does, write where(a != a or b > a, b, a); `max` gives NaN"},
    {VALUE, " minimum amin ", "write `min`"},
    {VALUE, " fmin fminf ",
     "to pass over a NaN as it does, write where(a != a or b < a, b, a); `min` gives NaN"},
    {VALUE, " ln logf ", "write `log`"},
    {VALUE, " power powf ", "write `pow`"},
    {VALUE, " rint rintf nearbyint ", "write `round`"},
    {VALUE, " roundf lround ",
     "`round` takes a half to the even side, and not away from zero as in C"},
    {VALUE, " select ", "write `where`"},
    {VALUE, " cdiv div_up ", "write `ceil_div`"},
    {VALUE, " bitcast bit_cast ", "write `bits`"},
    {VALUE, " dp4a ", "write `dot4`"},
    {VALUE, " INFINITY infinity Infinity ", "write `inf`"},
    {VALUE, " yes on ", "write `true`"},
    {VALUE, " no off ", "write `false`"},
    {VALUE, " int4 s4 ", "write `i4`"},
    {VALUE, " uint4 ", "write `u4`"},
    {VALUE, " fp4 f4 float4_e2m1fn ", "write `e2m1`"},
    {VALUE, " ue8m0 float8_e8m0fnu ", "write `e8m0`"},
    {HABIT_NAME, " NUM_SMS num_sms SM_COUNT sms ", "write `SMS`"},
    {HABIT_NAME, " math np numpy torch tl jnp std ", "functions have no prefix: write exp(x)"},
    {HABIT_NAME, " pi PI M_PI ", "define it, as in `define: {pi: 3.141592653589793}`"},
    {VALUE, " threadIdx blockIdx blockDim gridDim program_id arange ",
     "a spec has no threads or block numbers: name an axis under `grid`, as in `i: N by 256`"},
    {HABIT_CALL, " range ", "a range is written HIGH or LOW..HIGH, as in `k in N`"},
    {HABIT_CALL, " len size shape ", "use the dim that the tensor's shape names"},
    {HABIT_CALL, " mean avg average ", "divide a sum by its length: sum[k in N by 256](x[k]) / N"},
    {HABIT_CALL, " any all ", "take max[k](c) > 0 for any, and min[k](c) > 0 for all"},
    {HABIT_CALL, " prod product cumprod ",
     "a running product is scan[i](x[i], where(i == first(i), x[i], 0))"},
    {HABIT_CALL, " topk top_k ",
     "sort the negated values, as in order[i] = argsort[i](-x[i]), and read only the first few"},
    {HABIT_CALL, " gather take take_along_axis flip roll ", "subscript a local, as in t[order[i]]"},
    {HABIT_CALL, " rand random randint philox ", "write random_bits(seed, offset, i)"},
    {VALUE, " popc __popc bit_count ", "write `popcount`"},
    {VALUE, " prmt __byte_perm ", "write `byte_perm`"},
    {VALUE, " umulhi __umulhi ", "write `mulhi`"},
    {VALUE, " arcsin arccos arctan arctan2 ", "write `asin`, `acos`, `atan` or `atan2`"},
    {HABIT_CALL, " dot matmul ", "write a matrix product as sum[k in K by BK](a[m, k] * b[k, n])"},
    {HABIT_CALL, " clamp clip ", "write min(max(x, low), high)"},
    {HABIT_CALL, " isnan ", "write x != x"},
    {HABIT_CALL, " isinf isfinite ", "compare abs(x) with `inf`"},
    {HABIT_STATEMENT, " return continue ",
     "put what is to be skipped under `if:`, or end it with `if cond`"},
    {HABIT_STATEMENT, " break while ",
     "`while: cond` is a key of a loop, beside its `for: i in LIMIT`, so that every loop ends"},
    {HABIT_STATEMENT, " print printf device_print ", "write `print: x[i], y[i]`, with the colon"},
    {HABIT_STATEMENT, " assert device_assert ", "write `assert: cond`, with the colon"},
    {HABIT_STATEMENT, " atomicMax atomic_max atomicMin atomic_min ",
     "write `atomic y[i] max= value`, or `min=`"},
    {HABIT_STATEMENT, " __syncthreads syncthreads barrier sync ",
     "leave it out: statements take effect in order, and the compiler adds the barriers"},
    {HABIT_STATEMENT, " atomicAdd atomic_add ", "write `atomic y[i] += value`"},
    {HABIT_STATEMENT | HABIT_KEY, " elif elseif ", "put another `if` in the list under `else:`"},
    {HABIT_KEY, " name ", "the kernel's name goes under `kernel`"},
    {HABIT_KEY, " inputs outputs args arguments ",
     "list them all under `params`, as in `x: in f32[N]`"},
    {HABIT_KEY, " warps num_warps threads block block_size ",
     "a block's size is `warps`, of 32 threads each, in a schedule: `schedules: [{warps: 4}]`"},
    {HABIT_KEY, " stages num_stages ", "it is `stages`, in a schedule: `schedules: [{stages: 3}]`"},
    {HABIT_KEY, " atol rtol ",
     "a test case takes one `tolerance`, which is relative above 1 and absolute below"},
};

bool habit_hint(Job *job, Habit place, const char *word) {
    size_t length = strlen(word);
    for (int i = 0; length && i < COUNT_OF(habits); i++) {
        for (const char *at = habits[i].words + 1; habits[i].places & place && *at;
             at = strchr(at, ' ') + 1) {
            if (strncmp(at, word, length) == 0 && at[length] == ' ') {
                report_hint(job->diagnostics, "%s", habits[i].advice);
                return true;
            }
        }
    }
    return false;
}
