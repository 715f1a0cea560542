/* What launchers refuse and which plans they choose, on a driver that counts launches. */
#include "tests/runtime/idle_driver.h"
#include "tests/runtime/support.h"

#include <dlfcn.h>
#include <ptxloom/table.h>
#include <test/clustered.h>
#include <test/dequantize.h>
#include <test/matmul.h>
#include <test/scale.h>
#include <test/total.h>
#include <test/views.h>
#include <test/widen.h>

static IdleDriver *idle;

#define X at(0x10000)
#define Y at(0x20000)
#define COPY at(0x30000)

static ptxloom_status scale_dims(int64_t m, int64_t n, int64_t skip, int64_t pitch) {
    return test_scale(NULL, X, Y, COPY, m, n, skip, pitch, 2, 0, 0);
}

static ptxloom_status scale_pointers(const void *x, void *y, void *copy) {
    return test_scale(NULL, x, y, copy, 4, 8, 0, 9, 2, 0, 0);
}

static ptxloom_status sum(int64_t count) {
    return test_total(NULL, X, at(16), count);
}

static void use_device(int capability) {
    idle->capability = capability;
    idle->context_id++;
    idle->ptx_loaded = idle->launches = 0;
}

/* This comes first: once a driver is open, it stays. */
TEST(each_missing_driver_says_what_to_do) {
    setenv("PTXLOOM_DRIVER", "/no/such/libcuda.so", 1);
    FAILS(scale_dims(-1, 1, 0, 2), ARGUMENT, "M = -1");
    FAILS(sum(1), NO_DRIVER, "total", "/no/such/libcuda.so", "PTXLOOM_DRIVER");
    setenv("PTXLOOM_DRIVER", "libc.so.6", 1);
    FAILS(sum(1), NO_DRIVER, "not a CUDA driver");
    assert_null(ptxloom_driver_function("cuInit"));
#ifdef STUB_LIBRARY
    setenv("PTXLOOM_DRIVER", STUB_LIBRARY, 1);
    FAILS(sum(1), NO_DRIVER, "stub", "install");
#endif
    if (!dlopen("libcuda.so.1", RTLD_LAZY)) {
        unsetenv("PTXLOOM_DRIVER");
        FAILS(sum(1), NO_DRIVER, "libcuda.so.1", "PTXLOOM_DRIVER=emulator");
    }
    setenv("PTXLOOM_DRIVER", IDLE_DRIVER, 1);
    idle->init_result = 100;
    FAILS(sum(1), NO_DRIVER, "no GPU", "CUDA_VISIBLE_DEVICES");
    idle->init_result = 0;
    idle->version = 11080;
    FAILS(sum(1), NO_DRIVER, "too old", "11.8", "r525");
    idle->version = 12000;
    OK(scale_dims(1, 1, 0, 2));
}

TEST(an_unsuitable_device_says_what_to_do) {
    use_device(75);
    FAILS(sum(1), UNSUPPORTED_DEVICE, "7.5", "sm_80", "emulator");
    FAILS(ptxloom_preload(&test_total_kernel), UNSUPPORTED_DEVICE, "total", "7.5");
    use_device(86);
    FAILS(test_widen(NULL, X, Y, 8), UNSUPPORTED_DEVICE, "8.6", "sm_89");
    use_device(89);
    FAILS(test_widen(NULL, X, Y, 8), UNSUPPORTED_DEVICE, "needs PTX", "up to 8.0", "update");
    assert_int_equal(idle->launches, 0);
}

static const char *target_on(int capability, int shared_kib, int ptx_version) {
    ptxloom_device_info device = {"", capability, 128, shared_kib << 10,
                                  .ptx_version = ptx_version};
    ptxloom_argument arguments[] = {{at(1ULL << 32)}, {at(2ULL << 32)}, {at(3ULL << 32)},
                                    {.i64 = 4096},    {.i64 = 4096},    {.i64 = 4096}};
    ptxloom_choice choice;
    OK(ptxloom_choose_plan(&test_matmul_kernel, &device, arguments, NULL, &choice, NULL));
    return test_matmul_kernel.plans[choice.plan].target;
}

TEST(a_family_shares_its_code_and_an_older_driver_falls_back) {
    assert_string_equal(target_on(100, 227, 88), "sm_100f");
    assert_string_equal(target_on(103, 227, 90), "sm_100f");
    assert_string_equal(target_on(121, 99, 90), "sm_120f");
    assert_string_equal(target_on(100, 227, 87), "sm_80");
    assert_string_equal(target_on(120, 99, 87), "sm_80");
    assert_string_equal(target_on(130, 227, 99), "sm_80");
}

TEST(a_device_without_pools_can_be_lent_scratch) {
    use_device(80);
    idle->pool_result = 801;
    OK(ptxloom_preload(&test_total_kernel));
    FAILS(sum(1000), DRIVER, "ptxloom_lend_scratch");
    OK(ptxloom_lend_scratch(NULL, at(0x100001), 255 + 287));
    FAILS(sum(1000), OUT_OF_MEMORY, "288 bytes", "lent 287");
    assert_int_equal(idle->launches, 0);
    OK(ptxloom_lend_scratch(NULL, at(0x100001), 255 + 288));
    OK(sum(1000));
    assert_int_equal(idle->launches, 2);
    OK(ptxloom_lend_scratch(NULL, NULL, 0));
    idle->pool_result = 0;
}

TEST(bad_numbers_are_named) {
    use_device(80);
    FAILS(scale_dims(4, -8, 0, 9), ARGUMENT, "scale: ", "N = -8", "negative");
    FAILS(scale_dims(4, 8, 33, 9), ARGUMENT, "N * 4 >= skip", "N = 8, skip = 33");
    FAILS(scale_dims(4, 8, 9, 9), ARGUMENT, "copy", "negative extent -1", "skip = 9");
    FAILS(scale_dims(4, 8, 0, 0), ARGUMENT, "copy", "negative stride -1", "pitch = 0");
    FAILS(scale_dims(4, 8, 0, 1), ARGUMENT, "copy", "stride of 0", "pitch = 1");
    FAILS(scale_dims(0, 1LL << 62, 0, 9), ARGUMENT, "overflows", "N = 4611686018427387904");
    FAILS(scale_dims(1LL << 31, 1LL << 31, 0, 9), ARGUMENT, "size of x", "M = 2147483648");
    FAILS(scale_dims(4, 8, 0, 1LL << 61), ARGUMENT, "size of copy", "pitch = ");
    FAILS(test_scale(NULL, X, Y, COPY, 4, 8, 0, 9, 13, 0, 0), ARGUMENT, "factor = 13");
    FAILS(test_scale(NULL, X, Y, COPY, 4, 8, 0, 9, 1, 0, -100), ARGUMENT, "step = -100");
    FAILS(test_dequantize(NULL, X, Y, 1, 300, 300, 0), ARGUMENT, "K % 256 == 0", "K = 300");
    assert_int_equal(idle->launches, 0);
}

TEST(bad_pointers_are_named) {
    use_device(80);
    FAILS(scale_pointers(NULL, Y, COPY), ARGUMENT, "x is NULL");
    FAILS(scale_pointers(X, at(0x20002), COPY), ARGUMENT, "y = 0x20002", "aligned");
    FAILS(scale_pointers(X, at(0x10004), COPY), ARGUMENT, "y = 0x10004", "overlaps x", "alias");
    FAILS(scale_pointers(X, at(0x10000 - 124), COPY), ARGUMENT, "overlaps x");
    FAILS(test_total(NULL, X, X, 1), ARGUMENT, "result", "overlaps x");
    FAILS(test_dequantize(NULL, at(0x10002), Y, 1, 256, 256, 0), ARGUMENT, "w = 0x10002");
    FAILS(ptxloom_launch(&test_total_kernel, NULL, NULL, 0), ARGUMENT, "3 arguments");
    FAILS(ptxloom_launch(NULL, NULL, NULL, 0), ARGUMENT, "NULL");
    assert_int_equal(idle->launches, 0);
    OK(scale_pointers(X, X, COPY));
    OK(scale_pointers(X, at(0x10000 + 128), COPY));
    OK(scale_pointers(X, at(0x10000 - 128), COPY));
    assert_int_equal(idle->launches, 3);
}

static ptxloom_status views(uint64_t y_offset, int64_t x_pitch, int64_t y_pitch, int64_t y_step) {
    return test_views(NULL, X, at(0x10000 + 4 * y_offset), 4, 8, x_pitch, y_pitch, y_step);
}

/* The first round is by the table, and the second meets the launch stub. */
TEST(strided_views_may_interleave_but_not_overlap) {
    use_device(80);
    for (int round = 0; round < 2; round++) {
        FAILS(views(0, 8, 8, 1), ARGUMENT, "y = 0x10000", "overlaps x");
        FAILS(views(7, 16, 16, 1), ARGUMENT, "overlaps x");
        FAILS(views(9, 16, 16, 1), ARGUMENT, "overlaps x");
        FAILS(views(8, 16, 17, 1), ARGUMENT, "overlaps x");
        FAILS(views(0, 0, 1, 4), ARGUMENT, "overlaps x");
        FAILS(views(1000, 8, 7, 1), ARGUMENT, "y (out f32", "own elements", "y_pitch = 7");
        FAILS(views(1000, 8, 1, 3), ARGUMENT, "own elements");
        FAILS(views(1000, 8, 4, 6), ARGUMENT, "own elements");
        assert_int_equal(idle->launches, 5 * round);
        OK(views(8, 16, 16, 1));
        OK(views(8, 16, 32, 1));
        OK(views(1000, 3, 8, 1));
        OK(views(1000, 8, 1, 4));
        OK(views(1000, 8, 3, 4));
    }
}

TEST(a_lent_buffer_may_not_be_an_argument) {
    use_device(80);
    OK(ptxloom_lend_scratch(NULL, at(0x10000 + 4096), 1024));
    for (int round = 0; round < 2; round++) {
        FAILS(sum(1025), ARGUMENT, "x = 0x10000", "lent for scratch");
        FAILS(test_total(NULL, X, at(0x10000 + 4096 + 1020), 8), ARGUMENT, "result", "lent");
        OK(sum(1024));
    }
    assert_int_equal(idle->launches, 4);
    OK(ptxloom_lend_scratch(NULL, NULL, 0));
}

TEST(the_scratch_pool_can_be_trimmed) {
    use_device(80);
    OK(sum(1000));
    OK(ptxloom_trim_scratch());
    assert_int_equal(idle->pools_trimmed, 1);
}

TEST(a_cluster_that_the_device_cannot_run_gives_way_to_a_later_plan) {
    idle->shared_bytes = 227 * 1024;
    for (int largest = 16; largest >= 8; largest -= 8) {
        use_device(90);
        idle->largest_cluster = largest;
        for (int round = 0; round < 2; round++)
            OK(test_clustered(NULL, X, at(1 << 24), at(1 << 25), 1024, 128, 64));
        assert_int_equal(idle->ptx_loaded, largest == 16 ? 1 : 2);
        assert_int_equal(idle->launches, 2);
    }
}

TEST(a_green_contexts_stream_runs_in_that_context) {
    use_device(80);
    OK(test_total((ptxloom_stream)&idle->green_stream, X, at(16), 1000));
    assert_ptr_equal(idle->pushed, &idle->green_context);
}

TEST(an_empty_grid_loads_and_launches_nothing) {
    use_device(80);
    OK(test_scale(NULL, NULL, at(1), NULL, 0, 8, 0, 9, 2, 0, 0));
    assert_int_equal(idle->launches + idle->ptx_loaded, 0);
    OK(test_total(NULL, NULL, Y, 0));
    assert_int_equal(idle->launches, 1);
}

TEST(modules_load_once_and_only_when_needed) {
    use_device(80);
    idle->ptx_result = 218;
    FAILS(scale_dims(4, 8, 0, 9), DRIVER, "loading its PTX", "218");
    idle->ptx_result = 0;
    OK(scale_dims(4, 8, 0, 9));
    OK(scale_dims(4, 8, 0, 9));
    assert_int_equal(idle->ptx_loaded, 1);
    OK(ptxloom_preload(&test_scale_kernel));
    int loaded = idle->ptx_loaded;
    OK(scale_dims(4, 100, 0, 101));
    OK(test_scale(NULL, at(4), at(1ULL << 40), at(1ULL << 41), 1 << 20, 1 << 14, 0, 1 << 15, 1, 0,
                  0));
    assert_int_equal(idle->ptx_loaded, loaded);
    OK(ptxloom_unload(&test_scale_kernel));
    assert_int_equal(idle->unloaded, loaded);
    OK(scale_dims(4, 8, 0, 9));
    assert_int_equal(idle->ptx_loaded, loaded + 1);
}

static const ptxloom_plan *plan_for(int capability, int64_t n, bool n_is_given) {
    const ptxloom_device_info device = {
        .capability = capability, .shared_bytes = 99 * 1024, .ptx_version = 90};
    const ptxloom_argument arguments[10] = {[4] = {.i64 = n}};
    const bool given[10] = {[4] = n_is_given};
    ptxloom_choice choice;
    OK(ptxloom_choose_plan(&test_scale_kernel, &device, arguments, given, &choice, NULL));
    return &test_scale_kernel.plans[choice.plan];
}

TEST(the_first_schedule_that_suits_is_chosen) {
    assert_int_equal(plan_for(90, 32, true)->entries->threads, 32);
    assert_string_equal(plan_for(90, 32, true)->when.text, "N <= 32");
    assert_int_equal(plan_for(90, 64, true)->entries->threads, 64);
    assert_int_equal(plan_for(90, 0, false)->entries->threads, 64);
    assert_int_equal(plan_for(100, 64, true)->entries->threads, 32);
    assert_null(plan_for(80, 64, true)->when.text);
}

TEST(scratch_is_the_most_that_a_schedule_could_need) {
    size_t bytes;
    OK(ptxloom_scratch_bytes(&test_total_kernel, (int64_t[]){100}, 1, &bytes));
    assert_int_equal(bytes, 256 + 4 * 8);
    OK(ptxloom_scratch_bytes(&test_total_kernel, (int64_t[]){256 * 65}, 1, &bytes));
    assert_int_equal(bytes, 512 + 65 * 8);
    OK(ptxloom_scratch_bytes(&test_scale_kernel, (int64_t[]){4, 8, 0, 9}, 4, &bytes));
    assert_int_equal(bytes, 0);
    FAILS(ptxloom_scratch_bytes(&test_total_kernel, (int64_t[]){-1}, 1, &bytes), ARGUMENT,
          "N = -1");
    FAILS(ptxloom_scratch_bytes(&test_total_kernel, NULL, 0, &bytes), ARGUMENT, "1 dims");
}

TEST(a_later_table_is_refused) {
    ptxloom_kernel later = {PTXLOOM_TABLE_VERSION + 1, .name = "future"};
    size_t bytes;
    FAILS(ptxloom_launch(&later, NULL, NULL, 0), VERSION, "future", "later release",
          "newer runtime");
    FAILS(ptxloom_preload(&later), VERSION, "future");
    FAILS(ptxloom_scratch_bytes(&later, NULL, 0, &bytes), VERSION, "future");
}

TEST(narrow_floats_round_and_saturate) {
    assert_int_equal(ptxloom_f16_from_float(2049).bits, 0x6800);
    assert_int_equal(ptxloom_bf16_from_float(-1).bits, 0xbf80);
    assert_true(ptxloom_f16_to_float((ptxloom_f16){0x7bff}) == 65504);
    assert_true(ptxloom_bf16_to_float((ptxloom_bf16){0x4049}) == 3.140625);
    assert_true(ptxloom_e4m3_to_float(ptxloom_e4m3_from_float(1e9F)) == 448);
    assert_true(ptxloom_e5m2_to_float(ptxloom_e5m2_from_float(-1e9F)) == -57344);
    assert_int_equal(ptxloom_e2m1_from_float(-2.5F), 0xc); /* a tie, which goes to -2 */
    assert_true(ptxloom_e2m1_to_float(ptxloom_e2m1_from_float(1e9F)) == 6);
    assert_int_equal(ptxloom_e8m0_from_float(3), 129); /* it rounds up */
    assert_true(ptxloom_e8m0_to_float(126) == 0.5);
}

int main(void) {
    idle = dlsym(dlopen(IDLE_DRIVER, RTLD_NOW), "idle_driver");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_missing_driver_says_what_to_do),
        cmocka_unit_test(an_unsuitable_device_says_what_to_do),
        cmocka_unit_test(a_family_shares_its_code_and_an_older_driver_falls_back),
        cmocka_unit_test(a_device_without_pools_can_be_lent_scratch),
        cmocka_unit_test(bad_numbers_are_named),
        cmocka_unit_test(bad_pointers_are_named),
        cmocka_unit_test(strided_views_may_interleave_but_not_overlap),
        cmocka_unit_test(a_lent_buffer_may_not_be_an_argument),
        cmocka_unit_test(the_scratch_pool_can_be_trimmed),
        cmocka_unit_test(a_cluster_that_the_device_cannot_run_gives_way_to_a_later_plan),
        cmocka_unit_test(a_green_contexts_stream_runs_in_that_context),
        cmocka_unit_test(an_empty_grid_loads_and_launches_nothing),
        cmocka_unit_test(modules_load_once_and_only_when_needed),
        cmocka_unit_test(the_first_schedule_that_suits_is_chosen),
        cmocka_unit_test(scratch_is_the_most_that_a_schedule_could_need),
        cmocka_unit_test(a_later_table_is_refused),
        cmocka_unit_test(narrow_floats_round_and_saturate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
