/* Under `ptxloom test`, a store past the end of one scratch tensor is reported, and does not land
 * in the next. The overrun is made by shrinking the tensor after its kernel has been compiled. */
#include "generator/frontend/spec.h"
#include "generator/testing/harness/launch.h"
#include "tests/unit.h"

static const char text[] = "kernel: k\n"
                           "tiles: {BN: 32}\n"
                           "params:\n"
                           "  y: out f32[N]\n"
                           "  N: dim\n"
                           "scratch:\n"
                           "  first: f32[N + 1]\n"
                           "  second: f32[N]\n"
                           "passes:\n"
                           "  fill_first:\n"
                           "    grid: {n: N + 1 by BN}\n"
                           "    body: ['first[n] = 1.0']\n"
                           "  fill_second:\n"
                           "    grid: {n: N by BN}\n"
                           "    body: ['second[n] = 2.0']\n"
                           "  add:\n"
                           "    grid: {n: N by BN}\n"
                           "    body: ['y[n] = first[n] + second[n]']\n";

static const char *run(Arena *arena, int64_t length, bool shrinks) {
    Diagnostics diagnostics = {.text.arena = arena};
    Spec *spec = spec_load_text(arena, "k.yaml", text, strlen(text), NULL, &diagnostics);
    assert_non_null(spec);
    const Kernel *kernel = spec_kernel(arena, spec, 0, NULL, &diagnostics);
    assert_non_null(kernel);
    const Compiled *compiled = compile_kernel(arena, kernel, &(CompileOptions){0}, &diagnostics);
    const ParamList *scratch = &kernel->schedules.items[0].program.scratch;
    if (shrinks)
        ((Param *)scratch->items[0])->shape = scratch->items[1]->shape;

    ptxloom_device_info device;
    assert_true(device_open(NULL, true, &device));
    Runnable runnable = runnable_for_testing(arena, compiled, &device, &diagnostics);
    assert_non_null(runnable.table);
    Launch launch;
    Argument arguments[] = {[1].value.integer = length, [2].value.integer = device.multiprocessors};
    assert_null(launch_prepare(&launch, arena, &runnable, arguments, 1 << 20));
    assert_null(launch_upload(&launch));
    const char *error = launch_run(&launch, true);
    launch_release(&launch);
    ptxloom_unload(runnable.table);
    return error;
}

/* With 64 elements, alignment alone would leave no room between the two. */
TEST(an_overrun_does_not_reach_the_next_tensor) {
    for (int64_t length = 63; length <= 64; length++) {
        Arena arena = {0};
        assert_null(run(&arena, length, false));
        const char *error = run(&arena, length, true);
        assert_true(error && strstr(error, "fenced off") && strstr(error, "fill_first"));
        arena_release(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_overrun_does_not_reach_the_next_tensor)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
