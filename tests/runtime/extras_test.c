/* Tensor maps, persistent grids and dependent passes, apart from the compiler: a plan for a spec is
 * given PTX written here, which reports what it was launched with. */
#include "generator/frontend/spec.h"
#include "generator/host/table.h"
#include "tests/runtime/support.h"

static const char spec_text[] = "kernel: k\nparams:\n  x: in u32[M, N]\n  y: out u32[M]\n"
                                "  M, N: dim\nbody:\n  - y[0] = x[0, 0]\n";

/* y[0] = the grid's x; y[1] = element (row 3, column 8) of x, through the map. */
static const char entry_text[] =
    ".visible .entry probe(.param .align 64 .b8 map[128], .param .u64 y) %s {\n"
    "  .reg .b32 %%r<4>; .reg .b64 %%d<3>; .reg .pred %%p;\n"
    "  .shared .align 1024 .b8 box[256]; .shared .align 8 .b64 arrived;\n"
    "  griddepcontrol.wait;\n"
    "  mov.u32 %%r0, %%ctaid.x; setp.ne.u32 %%p, %%r0, 0; @%%p ret;\n"
    "  mov.u64 %%d0, map; cvta.param.u64 %%d0, %%d0; ld.param.u64 %%d1, [y];\n"
    "  mbarrier.init.shared::cta.b64 [arrived], 1; fence.proxy.async;\n"
    "  mbarrier.arrive.expect_tx.shared::cta.b64 _, [arrived], 256;\n"
    "  mov.u32 %%r1, 8; mov.u32 %%r2, 3;\n"
    "  cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes\n"
    "      [box], [%%d0, {%%r1, %%r2}], [arrived];\n"
    "wait: mbarrier.try_wait.parity.shared::cta.b64 %%p, [arrived], 0; @!%%p bra wait;\n"
    "  mov.u32 %%r0, %%nctaid.x; ld.shared.u32 %%r3, [box];\n"
    "  st.global.v2.u32 [%%d1], {%%r0, %%r3};\n"
    "}\n";

enum { N = 16 };

static uint32_t blocks_launched(int64_t rows, bool persistent, int cluster) {
    Arena arena = {0};
    Diagnostics diagnostics = {.text.arena = &arena};
    Spec *spec = spec_load_text(&arena, "k.yaml", spec_text, strlen(spec_text), NULL, &diagnostics);
    const Kernel *kernel = spec_kernel(&arena, spec, 0, NULL, &diagnostics);
    const Param *x = kernel->params.items[0];
    const Expr one = {EXPR_CONSTANT, TYPE_I64, .constant = {1}};
    const Expr pitch = {EXPR_CONSTANT, TYPE_I64, .constant = {N * 4}};
    const Expr y = {EXPR_ADDRESS, TYPE_U64, .param = kernel->params.items[1]};
    const char *directive = cluster ? string_format(&arena, ".reqnctapercluster %d", cluster) : "";
    Entry entry = {"probe",
                   string_format(&arena, entry_text, directive),
                   .threads = 1,
                   .grid = {x->shape.items[0], &one, &one},
                   .persistent = persistent,
                   .cluster = cluster,
                   .dependent = true};
    VEC_PUSH(
        &arena, &entry.tensor_maps,
        (TensorMap){x, 4, 2, {x->shape.items[1], x->shape.items[0]}, {NULL, &pitch}, {8, 8}, 32});
    VEC_PUSH(&arena, &entry.arguments, &y);
    Plan plan = {kernel->schedules.items, .target = target_find("sm_90a"), .ptx_version = 80};
    Compiled compiled = {.kernel = kernel};
    VEC_PUSH(&arena, &plan.entries, entry);
    VEC_PUSH(&arena, &compiled.plans, plan);
    const ptxloom_kernel *table = build_launch_table(&arena, &compiled, &diagnostics);

    uint32_t *host = NEW_ARRAY(&arena, uint32_t, rows * N), result[2];
    host[3 * N + 8] = 1234;
    void *device_x = uploaded(host, (size_t)rows * N * 4),
         *device_y = uploaded(host, (size_t)rows * 4);
    OK(ptxloom_launch(table, NULL,
                      (ptxloom_argument[]){{device_x}, {device_y}, {.i64 = rows}, {.i64 = N}}, 4));
    OK(ptxloom_download(NULL, result, device_y, sizeof result));
    assert_int_equal(result[1], 1234);
    OK(ptxloom_free(device_x) || ptxloom_free(device_y) || ptxloom_unload(table));
    arena_release(&arena);
    return result[0];
}

TEST(only_a_persistent_grid_is_cut_to_what_runs_at_once) {
    ptxloom_device_info device;
    OK(ptxloom_describe_device(0, &device));
    assert_int_equal(blocks_launched(9000, false, 0), 9000);
    assert_int_equal(blocks_launched(8, true, 0), 8);
    uint32_t blocks = blocks_launched(9000, true, 0);
    assert_in_range(blocks, device.multiprocessors, 32 * device.multiprocessors);
    assert_int_equal(blocks % (uint32_t)device.multiprocessors, 0);
    blocks = blocks_launched(9000, true, 2);
    assert_in_range(blocks, 2, 32 * device.multiprocessors);
    assert_int_equal(blocks % 2, 0);
}

int main(void) {
    setenv("PTXLOOM_DRIVER", "emulator", 1);
    setenv("PTXLOOM_EMULATOR_ARCH", "sm_90", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_persistent_grid_is_cut_to_what_runs_at_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
