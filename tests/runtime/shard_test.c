/* Sharded launches over 16 emulated devices, or over whatever GPUs there are. */
#include "tests/runtime/support.h"

#include <test/dequantize.h>
#include <test/matmul.h>
#include <test/positives.h>

enum { DEVICES = 16 };

static ptxloom_stream streams[DEVICES];

static ptxloom_sharding mesh(const char *first, int parts, const char *second, int second_parts) {
    return (ptxloom_sharding){{{first, parts}, {second, second_parts}}, streams, DEVICES};
}

static ptxloom_sharded_tensor *named(ptxloom_sharded_tensor *tensor, const char *name) {
    tensor->name = name;
    return tensor;
}

static size_t shard_bytes(const ptxloom_sharded_tensor *tensor, int shard) {
    size_t bytes;
    OK(ptxloom_shard_bytes(tensor, shard, &bytes));
    return bytes;
}

static void check_ranges(int extent, int parts, int multiple) {
    ptxloom_range first, range = {0, 0};
    OK(ptxloom_shard_range(extent, parts, 0, multiple, &first));
    for (int rank = 0; rank < parts; rank++) {
        int64_t end = range.start + range.count;
        OK(ptxloom_shard_range(extent, parts, rank, multiple, &range));
        assert_int_equal(range.start, end);
        assert_true(range.start % multiple == 0 || range.count == 0);
        assert_in_range(first.count - range.count, 0, 2 * multiple - 1);
    }
    assert_int_equal(range.start + range.count, extent);
}

TEST(ranges_are_even_and_cover_the_extent) {
    for (int i = 0; i < 40 * 6 * 8; i++)
        check_ranges(i % 40, 1 + i / 40 % 6, 1 + i / 240);
    ptxloom_range range;
    OK(ptxloom_shard_range(INT64_MAX, 3, 2, 256, &range));
    assert_true(range.start + range.count == INT64_MAX);
    FAILS(ptxloom_shard_range(8, 4, 4, 1, &range), ARGUMENT, "rank = 4");
}

static void check_matmul(ptxloom_sharding sharding, int m, int n) {
    enum { K = 24, MOST = 80 };
    static ptxloom_f16 a[MOST * K], b[MOST * K];
    static float c[MOST * MOST];
    for (int i = 0; i < MOST * K; i++) {
        a[i] = ptxloom_f16_from_float((float)(i % 31));
        b[i] = ptxloom_f16_from_float((float)(i % 37));
    }
    memset(c, 0xff, sizeof c);
    ptxloom_f16 *device_a[DEVICES], *device_b[DEVICES];
    float *device_c[DEVICES];
    ptxloom_sharded_tensor tensor = {&test_matmul_kernel, &sharding, NULL, (int64_t[]){m, n, K}, 3};
    OK(ptxloom_shards_malloc(named(&tensor, "a"), device_a) ||
       ptxloom_scatter(&tensor, device_a, a));
    OK(ptxloom_shards_malloc(named(&tensor, "b"), device_b) ||
       ptxloom_scatter(&tensor, device_b, b));
    OK(ptxloom_shards_malloc(named(&tensor, "c"), device_c));
    OK(test_matmul_sharded(&sharding, device_a, device_b, device_c, m, n, K));
    OK(ptxloom_gather(&tensor, c, device_c));
    for (int i = 0; i < m * n; i++) {
        int sum = 0;
        for (int k = 0; k < K; k++)
            sum += (i / n * K + k) % 31 * ((i % n * K + k) % 37);
        assert_true(c[i] == (float)sum);
    }
    OK(ptxloom_shards_free(named(&tensor, "a"), device_a));
    OK(ptxloom_shards_free(named(&tensor, "b"), device_b));
    OK(ptxloom_shards_free(named(&tensor, "c"), device_c));
}

TEST(rows_columns_and_meshes_match_the_whole) {
    check_matmul(mesh("M", 4, NULL, 0), 80, 40);
    check_matmul(mesh("N", 3, NULL, 0), 9, 50);
    check_matmul(mesh("M", 2, "N", 3), 33, 17);
    check_matmul(mesh("N", 4, "M", 4), 3, 2);
    check_matmul(mesh("M", 4, NULL, 0), 0, 5);
}

TEST(the_policys_count_decides_not_the_machines) {
    ptxloom_sharding sharding = mesh("M", 4, NULL, 0);
    ptxloom_sharded_tensor tensor = {&test_matmul_kernel, &sharding, NULL, (int64_t[]){80, 80, 80},
                                     3};
    for (int shard = 0; shard < 4; shard++) {
        assert_int_equal(shard_bytes(named(&tensor, "a"), shard), 20 * 80 * 2);
        assert_int_equal(shard_bytes(named(&tensor, "b"), shard), 80 * 80 * 2);
        assert_int_equal(shard_bytes(named(&tensor, "c"), shard), 20 * 80 * 4);
    }
    size_t bytes;
    FAILS(ptxloom_shard_bytes(&tensor, 4, &bytes), ARGUMENT, "no shard 4");
}

/* d_head equals M, and y has gaps that the gather must leave alone. */
static void check_dequantize(ptxloom_sharding sharding) {
    enum { M = 64, BLOCKS = 3, K = BLOCKS * 256, PITCH = K + 3 };
    static test_block w[M][BLOCKS];
    static float y[M][PITCH];
    for (int i = 0; i < M * K; i++) {
        w[i / K][i % K / 256].scale = (float)(i >> 8);
        w[i / K][i % K / 256].codes[i % 256] = (int8_t)(i % 101 - 50);
    }
    memset(y, 0, sizeof y);
    test_block *device_w[DEVICES];
    float *device_y[DEVICES];
    ptxloom_sharded_tensor tensor = {&test_dequantize_kernel, &sharding, NULL,
                                     (int64_t[]){M, K, PITCH, 64}, 4};
    OK(ptxloom_shards_malloc(named(&tensor, "w"), device_w) ||
       ptxloom_scatter(&tensor, device_w, w));
    OK(ptxloom_shards_malloc(named(&tensor, "y"), device_y) ||
       ptxloom_scatter(&tensor, device_y, y));
    OK(test_dequantize_sharded(&sharding, device_w, device_y, M, K, PITCH, 64));
    OK(ptxloom_gather(&tensor, y, device_y));
    for (int i = 0; i < M * K; i++)
        assert_true(y[i / K][i % K] == (float)((i >> 8) * (i % 101 - 50) + 64));
    for (int m = 0; m < M; m++)
        assert_true(y[m][K] == 0 && y[m][PITCH - 1] == 0);
    OK(ptxloom_shards_free(&tensor, device_y));
    OK(ptxloom_shards_free(named(&tensor, "w"), device_w));
}

TEST(shards_respect_require_and_other_arguments_stay) {
    int64_t multiple;
    OK(ptxloom_split_multiple(&test_dequantize_kernel, "K", &multiple));
    assert_int_equal(multiple, 256);
    check_dequantize(mesh("M", 4, NULL, 0));
    check_dequantize(mesh("K", 2, NULL, 0));
    check_dequantize(mesh("K", 4, "M", 3));
}

static ptxloom_status launch_nothing(ptxloom_sharding sharding) {
    return test_matmul_sharded(&sharding, NULL, NULL, NULL, 8, 8, 8);
}

TEST(bad_shardings_are_refused_with_the_reason) {
    FAILS(launch_nothing(mesh("K", 2, NULL, 0)), ARGUMENT, "K cannot be split", "reduced over");
    FAILS(launch_nothing(mesh("a", 2, NULL, 0)), ARGUMENT, "no dim `a`", "M N K");
    FAILS(launch_nothing(mesh("M", 0, NULL, 0)), ARGUMENT, "0 parts");
    FAILS(launch_nothing(mesh("M", 2, "M", 2)), ARGUMENT, "twice");
    FAILS(launch_nothing(mesh("M", 6, "N", 3)), ARGUMENT, "18 shards", "has 16");
    FAILS(launch_nothing(mesh(NULL, 0, NULL, 0)), ARGUMENT, "no dim");
    FAILS(launch_nothing(mesh("M", 2, NULL, 0)), ARGUMENT, "shard 0", "a is NULL");
}

TEST(one_bad_shard_keeps_all_from_running) {
    ptxloom_sharding sharding = mesh("M", 2, NULL, 0);
    float zeros[256] = {0}, y[256];
    OK(ptxloom_set_device(0));
    test_block *w[2] = {uploaded(&(test_block){0}, sizeof(test_block)), NULL};
    float *device_y[2] = {uploaded(zeros, sizeof zeros), NULL};
    FAILS(test_dequantize_sharded(&sharding, w, device_y, 2, 256, 256, 1), ARGUMENT, "shard 1");
    OK(ptxloom_download(streams[0], y, device_y[0], sizeof y));
    assert_memory_equal(y, zeros, sizeof y);
    OK(ptxloom_free(w[0]) || ptxloom_free(device_y[0]));
}

enum { COUNT = 400, UNTOUCHED = 77 };

typedef struct Positives {
    ptxloom_sharding sharding;
    int32_t *x[2], *integers[2];
    float *reals[2];
    uint8_t *all[2];
} Positives;

static ptxloom_sharded_tensor tensor_of(const Positives *shards, const char *name) {
    static const int64_t dims[] = {COUNT};
    return (ptxloom_sharded_tensor){&test_positives_kernel, &shards->sharding, name, dims, 1};
}

#define ON(function, shards, name, ...) \
    function((ptxloom_sharded_tensor[]){tensor_of(shards, #name)}, __VA_ARGS__)

static int32_t input(int i) {
    return i % 3 ? i : -i;
}

static void prepare_positives(Positives *shards) {
    int32_t x[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = input(i);
    shards->sharding = mesh("N", 2, NULL, 0);
    OK(ON(ptxloom_shards_malloc, shards, x, shards->x) ||
       ON(ptxloom_scatter, shards, x, shards->x, x));
    OK(ON(ptxloom_shards_malloc, shards, reals, shards->reals));
    OK(ON(ptxloom_shards_malloc, shards, integers, shards->integers));
    OK(ON(ptxloom_shards_malloc, shards, all, shards->all));
}

static ptxloom_status launch_positives(const Positives *shards) {
    return test_positives_sharded(&shards->sharding, shards->x, shards->reals, shards->integers,
                                  shards->all, COUNT);
}

static void check_reals(const Positives *shards, bool launched) {
    float reals[COUNT];
    for (int i = 0; i < COUNT; i++)
        reals[i] = UNTOUCHED;
    OK(ON(ptxloom_gather, shards, reals, reals, shards->reals));
    for (int i = 0; i < COUNT; i++)
        assert_true(reals[i] == (float)(launched && input(i) > 0 ? i : UNTOUCHED));
}

TEST(a_gather_keeps_what_no_kernel_stored) {
    Positives shards;
    prepare_positives(&shards);
    OK(launch_positives(&shards));
    check_reals(&shards, true);
    uint8_t all[COUNT];
    OK(ON(ptxloom_gather, &shards, all, all, shards.all));
    int32_t integers[COUNT];
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(all[i], (uint8_t)input(i));
        integers[i] = (int32_t)0xa5a5a5a5;
    }
    FAILS(ON(ptxloom_gather, &shards, integers, integers, shards.integers), ARGUMENT, "scatter it");
    OK(ON(ptxloom_scatter, &shards, integers, shards.integers, integers));
    OK(launch_positives(&shards) ||
       ON(ptxloom_gather, &shards, integers, integers, shards.integers));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(integers[i], input(i) > 0 ? i : (int32_t)0xa5a5a5a5);
}

TEST(no_shard_runs_if_one_lacks_scratch_or_overlaps_another) {
    Positives shards;
    prepare_positives(&shards);
    OK(ptxloom_lend_scratch(streams[1], shards.integers[0], 16));
    FAILS(launch_positives(&shards), OUT_OF_MEMORY, "shard 1", "lent 16");
    OK(ptxloom_lend_scratch(streams[1], shards.integers[0], COUNT / 2 * 4));
    FAILS(launch_positives(&shards), ARGUMENT, "integers of shard 0", "lent scratch of shard 1");
    OK(ptxloom_lend_scratch(streams[1], NULL, 0));
    shards.all[1] = shards.all[0] + 1;
    FAILS(launch_positives(&shards), ARGUMENT, "all of shard 0", "overlaps all of shard 1");
    check_reals(&shards, false);
}

static int create_streams(void **state __attribute__((unused))) {
    int count;
    OK(ptxloom_device_count(&count));
    for (int i = 0; i < DEVICES; i++)
        OK(ptxloom_set_device(i % count) || ptxloom_stream_create(&streams[i]));
    return 0;
}

int main(void) {
    setenv("PTXLOOM_DRIVER", "auto", 0);
    setenv("PTXLOOM_EMULATOR_DEVICES", "16", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_are_even_and_cover_the_extent),
        cmocka_unit_test(rows_columns_and_meshes_match_the_whole),
        cmocka_unit_test(the_policys_count_decides_not_the_machines),
        cmocka_unit_test(shards_respect_require_and_other_arguments_stay),
        cmocka_unit_test(bad_shardings_are_refused_with_the_reason),
        cmocka_unit_test(one_bad_shard_keeps_all_from_running),
        cmocka_unit_test(a_gather_keeps_what_no_kernel_stored),
        cmocka_unit_test(no_shard_runs_if_one_lacks_scratch_or_overlaps_another),
    };
    return cmocka_run_group_tests(tests, create_streams, NULL);
}
