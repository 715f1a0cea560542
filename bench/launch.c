/* What a warm launch costs over a bare cuLaunchKernel, on a driver that does nothing. A figure is
 * the least of many short batches, spread over the whole run so that a busy machine moves it
 * little.
 *
 * Three typed launchers come first. Then every plan of every shipped kernel that has one pass and
 * no tensor maps is timed on random launches that take it, on two devices. The
 * launch that is repeated is the slowest of them. */
#include "base/vec.h"
#include "examples/check.h"
#include "runtime/call.h"
#include "runtime/driver.h"
#include "tests/runtime/idle_driver.h"
#include "tests/runtime/walk.h"

#include <bench/conv2d_fprop.h>
#include <bench/matmul.h>
#include <bench/rmsnorm.h>
#include <dlfcn.h>
#include <math.h>
#include <time.h>

enum { ROUNDS = 40, BATCHES = 4, CALLS = 128, SAMPLES = 64, WALK_STEPS = 4000 };
enum { GOAL_NANOSECONDS = 150 };

typedef struct Case {
    const char *name;
    void (*launch)(const struct Case *, int call);
    int capability;
    const ptxloom_kernel *kernel;
    VEC(Arguments) samples;
    int first;       /* the call that is repeated */
    double least[2]; /* with the same dims at each call, and with changing ones */
} Case;

typedef VEC(Case) Cases;

static Driver bare;
static IdleDriver *idle;
static ptxloom_stream stream;

/* Addresses that nothing reads. */
static void *tensor(int which, int call) {
    return (void *)(((uintptr_t)which << 36) + ((uintptr_t)call << 8));
}

static void launch_bare(const Case *self, int call) {
    (void)self;
    void *a = tensor(1, call), *b = tensor(2, call), *c = tensor(3, call);
    int size = 4096;
    void *arguments[] = {&a, &b, &c, &size, &size, &size};
    bare.launch(NULL, 32, 32, 1, 128, 1, 1, 0, stream, arguments, NULL);
}

static void launch_rmsnorm(const Case *self, int call) {
    (void)self;
    check(bench_rmsnorm_f32(stream, tensor(1, call), tensor(2, call), tensor(3, call), 1 + call,
                            4096 - 4 * call, 1e-6F));
}

static void launch_matmul(const Case *self, int call) {
    (void)self;
    check(bench_matmul_f16(stream, tensor(1, call), tensor(2, call), tensor(3, call), 4096 + call,
                           4096 - 8 * call, 4096 + 8 * call));
}

static void launch_convolution(const Case *self, int call) {
    (void)self;
    check(bench_conv2d_fprop(stream, tensor(1, call), tensor(2, call), tensor(3, call),
                             1 + call % 32, 56 + call, 56 + call % 7, 64 + 8 * call, 64 + call,
                             3 + call % 3, 3 + call % 5, 1 + call % 2, 1, 1));
}

static void launch_sample(const Case *self, int call) {
    const Arguments *arguments = &self->samples.items[call % SAMPLES];
    check(ptxloom_launch(self->kernel, stream, arguments->values, self->kernel->param_count));
}

static void use_device(int capability) {
    idle->capability = capability;
    idle->shared_bytes = (capability == 90 ? 227 : 163) * 1024;
    idle->context_id = (unsigned long long)capability;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Times calls numbered `first`, `first + step` and so on, and keeps the least time for one. */
static void time_batch(const Case *each, int first, int step, double *least) {
    double start = now();
    for (int call = 0; call < CALLS; call++)
        each->launch(each, first + call * step);
    double time = (now() - start) / CALLS;
    *least = *least > 0 && *least < time ? *least : time;
}

static int slowest_sample(const Case *each) {
    double least[SAMPLES] = {0};
    for (int batch = 0; batch < BATCHES * SAMPLES; batch++)
        time_batch(each, batch % SAMPLES, 0, &least[batch % SAMPLES]);
    int slowest = 0;
    for (int i = 0; i < SAMPLES; i++)
        slowest = least[i] > least[slowest] ? i : slowest;
    return slowest;
}

static void time_round(Case *each) {
    use_device(each->capability);
    for (int batch = 0; batch < 2 * BATCHES; batch++)
        time_batch(each, each->first, batch / BATCHES, &each->least[batch / BATCHES]);
}

static bool is_covered(const ptxloom_kernel *kernel, const ptxloom_plan *plan) {
    const uint32_t *extras = plan->entries->extras;
    return plan->entry_count == 1 && !plan_has_scratch(kernel, plan) &&
           !(extras && *extras == PTXLOOM_EXTRA_TENSOR_MAP);
}

/* Views that interleave are left to the table's interpreter. */
static bool takes_stub(const ptxloom_kernel *kernel, const Arguments *arguments,
                       const ptxloom_device_info *device) {
    uint64_t slots[PTXLOOM_SHORTCUT_SLOTS];
    return launch_stub_of(kernel)->prepare(arguments->values, device, 0, slots) >= 0;
}

/* A case for each plan that the walk reaches. Its samples repeat if it finds too few. */
static void add_plans(Arena *arena, Cases *cases, const ptxloom_kernel *kernel, int capability) {
    ptxloom_device_info device;
    use_device(capability);
    check(ptxloom_describe_device(0, &device));
    Case *found = NEW_ARRAY(arena, Case, kernel->plan_count);
    Walk walk = {.kernel = kernel};
    for (int step = 0; step < WALK_STEPS; step++) {
        int plan = walk_on(&walk, &device), launches = idle->launches;
        if (plan < 0 || !is_covered(kernel, &kernel->plans[plan]) ||
            found[plan].samples.count == SAMPLES || !takes_stub(kernel, &walk.latest, &device))
            continue;
        check(ptxloom_launch(kernel, stream, walk.latest.values, kernel->param_count));
        if (idle->launches > launches)
            VEC_PUSH(arena, &found[plan].samples, walk.latest);
    }
    for (uint32_t i = 0; i < kernel->plan_count; i++) {
        Case each = {kernel->plans[i].entries->name, launch_sample, capability, .kernel = kernel};
        for (int j = 0; found[i].samples.count && j < SAMPLES; j++)
            VEC_PUSH(arena, &each.samples, found[i].samples.items[j % found[i].samples.count]);
        if (!each.samples.count)
            continue;
        each.first = slowest_sample(&each);
        VEC_PUSH(arena, cases, each);
    }
}

static double slower(const Case *each) {
    return fmax(each->least[0], each->least[1]);
}

static int compare(const void *a, const void *b) {
    return (slower(a) > slower(b)) - (slower(a) < slower(b));
}

static void print_case(const char *label, const Case *each, double least) {
    printf("%-8s %-40s sm_%d %+7.1f ns %+7.1f ns   %s the goal of %d\n", label, each->name,
           each->capability, each->least[0] - least, each->least[1] - least,
           slower(each) - least <= GOAL_NANOSECONDS ? "within" : "over", GOAL_NANOSECONDS);
}

int main(void) {
    static const Case named[] = {{"cuLaunchKernel", launch_bare, .capability = 80},
                                 {"rmsnorm_f32", launch_rmsnorm, .capability = 80},
                                 {"matmul_f16", launch_matmul, .capability = 80},
                                 {"conv2d_fprop", launch_convolution, .capability = 80}};
    setenv("PTXLOOM_DRIVER", IDLE_DRIVER, 1);
    check(ptxloom_stream_create(&stream));
    idle = dlsym(dlopen(IDLE_DRIVER, RTLD_NOW), "idle_driver");
    ptxloom_function function = ptxloom_driver_function("cuLaunchKernel");
    memcpy(&bare.launch, &function, sizeof function);

    Arena arena = {0};
    Cases cases = {0};
    for (int i = 0; i < COUNT_OF(named); i++)
        VEC_PUSH(&arena, &cases, named[i]);
    for (const ptxloom_kernel *const *kernel = listed_kernels; *kernel; kernel++) {
        add_plans(&arena, &cases, *kernel, 80);
        add_plans(&arena, &cases, *kernel, 90);
    }
    for (int round = 0; round < ROUNDS; round++) {
        FOR_EACH (Case, each, cases)
            time_round(each);
    }

    double least = cases.items[0].least[1];
    printf("A bare cuLaunchKernel takes %.1f ns. Beyond that:\n%65s %10s\n", least, "same dims",
           "changing");
    for (int i = 1; i < COUNT_OF(named); i++)
        print_case("", &cases.items[i], least);
    Case *plans = cases.items + COUNT_OF(named);
    int count = cases.count - COUNT_OF(named);
    qsort(plans, (size_t)count, sizeof *plans, compare);
    printf("Of %d plans, each on a device:\n", count);
    print_case("fastest", &plans[0], least);
    print_case("median", &plans[count / 2], least);
    print_case("99th", &plans[count * 99 / 100], least);
    print_case("slowest", &plans[count - 1], least);
    arena_release(&arena);
    return 0;
}
