/* What the second version of launch tables added to plans: SMS, shared steps, optional scratch and
 * compressed PTX. A written schedule stands in for one that the compiler chose, and the kernel says
 * which one ran. */
#include "generator/frontend/spec.h"
#include "generator/host/compress.h"
#include "generator/host/table.h"
#include "runtime/image.h"
#include "tests/runtime/support.h"

static const char spec_text[] = "kernel: k\n"
                                "tiles: {T: 32}\n"
                                "params: {y: 'out i32[N]', N: dim}\n"
                                "scratch: {s: 'i32[(T / 128) * SMS]'}\n"
                                "grid: {i: N}\n"
                                "body:\n"
                                "  - y[i] = T\n"
                                "schedules:\n"
                                "  - {when: N * 3 / SMS == 3, T: 128}\n"
                                "  - {when: N * 3 / SMS <= 6, T: 64}\n"
                                "  - {warps: 1}\n";

enum { SMS = 4 };

static Arena arena;

static const ptxloom_kernel *make_table(bool chosen) {
    Diagnostics diagnostics = {.text.arena = &arena};
    Spec *spec = spec_load_text(&arena, "k.yaml", spec_text, strlen(spec_text), NULL, &diagnostics);
    const Kernel *kernel = spec ? spec_kernel(&arena, spec, 0, NULL, &diagnostics) : NULL;
    if (!kernel)
        fail_msg("%s", text_string(&diagnostics.text));
    Compiled *compiled =
        (Compiled *)compile_kernel(&arena, kernel, &(CompileOptions){0}, &diagnostics);
    Schedule *schedules = compiled->kernel->schedules.items;
    schedules[0].optional_scratch = chosen;
    for (Schedule *schedule = schedules; chosen && schedule < schedules + 2; schedule++) {
        schedule->preference = schedule->when;
        schedule->preference_text = schedule->when_text;
        schedule->when = NULL;
    }
    return build_launch_table(&arena, compiled, &diagnostics);
}

/* The T of the schedule that ran, or -1. */
static int32_t tile_of(const ptxloom_kernel *table, int64_t length, bool sharded) {
    int32_t host[16] = {0};
    void *y = uploaded(host, sizeof host);
    ptxloom_stream stream = NULL;
    ptxloom_sharding whole = {{{"N", 1}}, &stream, 1};
    ptxloom_argument arguments[] = {{sharded ? (void *)&y : y}, {.i64 = length}};
    ptxloom_status status = sharded ? ptxloom_launch_sharded(table, &whole, arguments, 2)
                                    : ptxloom_launch(table, NULL, arguments, 2);
    OK(ptxloom_download(NULL, host, y, sizeof host) || ptxloom_free(y));
    return status ? -1 : host[0];
}

TEST(shared_steps_choose_as_each_plans_own_would) {
    for (int chosen = 0; chosen < 2; chosen++) {
        const ptxloom_kernel *table = make_table(chosen);
        assert_int_equal(table->version, 2);
        assert_int_equal(!!ptxloom_find_extra(table->plans->extras, PTXLOOM_EXTRA_SHARED_STEPS),
                         chosen);
        assert_int_equal(tile_of(table, SMS, false), 128);
        assert_int_equal(tile_of(table, 2 * SMS, false), 64);
        assert_int_equal(tile_of(table, 3 * SMS, false), 32);
        size_t bytes;
        OK(ptxloom_scratch_bytes(table, (int64_t[]){100}, 1, &bytes));
        assert_int_equal(bytes, 100 * sizeof(int32_t)); /* on a device with 100 */
        OK(ptxloom_unload(table));
    }
}

TEST(only_optional_scratch_is_done_without) {
    void *buffer;
    OK(ptxloom_malloc(&buffer, 256));
    for (int optional = 0; optional < 2; optional++) {
        const ptxloom_kernel *table = make_table(optional);
        OK(ptxloom_lend_scratch(NULL, buffer, SMS * sizeof(int32_t)));
        assert_int_equal(tile_of(table, SMS, false), 128);
        OK(ptxloom_lend_scratch(NULL, buffer, SMS * sizeof(int32_t) - 1));
        assert_int_equal(tile_of(table, SMS, false), optional ? 64 : -1);
        OK(ptxloom_lend_scratch(NULL, NULL, 0));
        assert_int_equal(tile_of(table, SMS, true), optional ? 64 : 128);
        OK(ptxloom_unload(table));
    }
    OK(ptxloom_free(buffer));
}

TEST(compressed_ptx_is_the_same_text) {
    ptxloom_kernel *table = (ptxloom_kernel *)make_table(true);
    assert_ptr_equal(compress_table(&arena, table, 1 << 20), table);
    const ptxloom_kernel *small = compress_table(&arena, table, 0);
    assert_int_equal(tile_of(small, SMS, false), 128);
    OK(ptxloom_unload(small));

    static const char odd[] = "\n# 007 999999999 12345678901234567890 #1# 0f3F800000 .v4 \xc3\xa9\n"
                              "a 999999999 0\na 0 999999999\na # 5\na 31 32\n\n";
    ptxloom_image image = make_image(&arena, 0, odd, strlen(odd));
    ((ptxloom_plan *)table->plans)->images = &image;
    small = compress_table(&arena, table, 0);
    for (uint32_t i = 0; i < table->plan_count; i++) {
        char *plain = ptxloom_read_image(&table->plans[i], 0);
        char *expanded = ptxloom_read_image(&small->plans[i], 0);
        assert_string_equal(expanded, plain);
        free(plain);
        free(expanded);
    }
}

int main(void) {
    setenv("PTXLOOM_DRIVER", "emulator", 1);
    setenv("PTXLOOM_EMULATOR_MULTIPROCESSORS", "4", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_steps_choose_as_each_plans_own_would),
        cmocka_unit_test(only_optional_scratch_is_done_without),
        cmocka_unit_test(compressed_ptx_is_the_same_text)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_release(&arena);
    return failures;
}
