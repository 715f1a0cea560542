/* Launchers in programs that have contexts, threads, streams and graphs of their own. */
#include "runtime/module.h"
#include "tests/runtime/support.h"

#include <pthread.h>
#include <test/clustered.h>
#include <test/gather_rows.h>
#include <test/scale.h>
#include <test/total.h>

/* Calls a function of the driver that the runtime does not wrap. */
#define CALL(name, Parameters, ...) \
    assert_int_equal(((int(*) Parameters)ptxloom_driver_function(#name))(__VA_ARGS__), 0)

enum { N = 3000, THREADS = 16 };

static ptxloom_device_info device;

typedef struct Sum {
    int32_t *x, *result;
} Sum;

static ptxloom_status fill(ptxloom_stream stream, const Sum *sum, int32_t seed) {
    int32_t x[N];
    for (int i = 0; i < N; i++)
        x[i] = i + seed;
    return ptxloom_upload(stream, sum->x, x, sizeof x);
}

static bool holds(ptxloom_stream stream, const Sum *sum, int32_t seed) {
    int32_t result = 0;
    return ptxloom_download(stream, &result, sum->result, sizeof result) == PTXLOOM_OK &&
           result == N * (N - 1) / 2 + N * seed;
}

static bool sums_rightly(ptxloom_stream stream, const Sum *sum, int32_t seed) {
    bool right = !fill(stream, sum, seed) && !test_total(stream, sum->x, sum->result, N) &&
                 holds(stream, sum, seed);
    if (!right)
        print_error("the last error: %s\n", ptxloom_last_error());
    return right;
}

static Sum new_sum(void) {
    void *memory;
    OK(ptxloom_malloc(&memory, (N + 1) * sizeof(int32_t)));
    return (Sum){memory, (int32_t *)memory + N};
}

static void sum_here(int32_t seed) {
    Sum sum = new_sum();
    assert_true(sums_rightly(NULL, &sum, seed));
    OK(ptxloom_free(sum.x));
}

static CUcontext current(void) {
    CUcontext context = NULL;
    ((int (*)(CUcontext *))ptxloom_driver_function("cuCtxGetCurrent"))(&context);
    return context;
}

static CUcontext create_context(void) {
    CUcontext context;
    CALL(cuCtxCreate_v2, (CUcontext *, unsigned, int), &context, 0, 0);
    return context;
}

static size_t free_bytes(void) {
    size_t available, total;
    CALL(cuMemGetInfo_v2, (size_t *, size_t *), &available, &total);
    return available;
}

typedef struct Worker {
    pthread_t thread;
    pthread_barrier_t *start;
    ptxloom_stream stream;
    Sum sum;
    int32_t seed;
    bool right;
    CUcontext context_after;
} Worker;

static void *work(void *argument) {
    Worker *worker = argument;
    pthread_barrier_wait(worker->start);
    worker->right = true;
    for (int i = 0; i < 3; i++)
        worker->right &= sums_rightly(worker->stream, &worker->sum, worker->seed + i);
    worker->context_after = current();
    return NULL;
}

static void run_threads(Worker *workers, int count, void *(*body)(void *)) {
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        workers[i].start = &start;
        workers[i].seed = 100 * i;
        assert_int_equal(pthread_create(&workers[i].thread, NULL, body, &workers[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&start);
    for (int i = 0; i < count; i++)
        assert_true(workers[i].right);
}

static void *work_alone(void *argument) {
    Worker *worker = argument;
    void *memory;
    pthread_barrier_wait(worker->start);
    if (ptxloom_malloc(&memory, (N + 1) * sizeof(int32_t)) ||
        ptxloom_stream_create(&worker->stream))
        print_error("%s\n", ptxloom_last_error());
    worker->sum = (Sum){memory, (int32_t *)memory + N};
    work(worker);
    worker->right &= !ptxloom_stream_destroy(worker->stream) && !ptxloom_free(memory);
    worker->right &= !*ptxloom_last_error();
    return NULL;
}

/* This comes first, so that the threads also race to open the driver. */
TEST(sixteen_threads_at_once_on_first_use) {
    Worker workers[THREADS] = {0};
    run_threads(workers, THREADS, work_alone);
    OK(ptxloom_describe_device(0, &device));
}

TEST(threads_take_turns_with_one_lent_buffer) {
    Worker workers[THREADS] = {0};
    ptxloom_stream stream;
    void *scratch;
    OK(ptxloom_stream_create(&stream));
    OK(ptxloom_malloc(&scratch, 1024));
    OK(ptxloom_lend_scratch(stream, scratch, 1024));
    for (int i = 0; i < THREADS; i++)
        workers[i] = (Worker){.stream = stream, .sum = new_sum()};
    run_threads(workers, THREADS, work);
    for (int i = 0; i < THREADS; i++)
        OK(ptxloom_free(workers[i].sum.x));
    OK(ptxloom_stream_destroy(stream));
    OK(ptxloom_free(scratch));
}

TEST(freeing_a_lent_buffer_takes_it_back) {
    for (size_t offset = 0; offset <= 1000; offset += 1000) {
        char *scratch;
        OK(ptxloom_malloc((void **)&scratch, 2048));
        OK(ptxloom_lend_scratch(NULL, scratch + offset, 1024));
        sum_here(1);
        OK(ptxloom_free(scratch));
        sum_here(2);
    }
    OK(ptxloom_synchronize(NULL) || ptxloom_trim_scratch());
    sum_here(3);
}

TEST(a_cluster_of_sixteen_runs) {
    enum { M = 1024, COLUMNS = 128, K = 64 };
    static ptxloom_f16 a[M * K];
    static float c[M * COLUMNS];
    for (int i = 0; i < M * K; i++)
        a[i] = ptxloom_f16_from_float((float)(i / K % 29));
    void *device_a = uploaded(a, sizeof a), *device_c = uploaded(c, sizeof c);
    OK(test_clustered(NULL, device_a, device_a, device_c, M, COLUMNS, K));
    OK(ptxloom_download(NULL, c, device_c, sizeof c));
    for (int i = 0; i < M * COLUMNS; i++)
        assert_true(c[i] == (float)(K * (i / COLUMNS % 29) * (i % COLUMNS % 29)));
    OK(ptxloom_free(device_a) || ptxloom_free(device_c));
}

typedef struct Loaded {
    CUmodule module;
    const char *entry;
} Loaded;

/* What the latest context to be given the kernel holds of it. */
static Loaded load_here(void) {
    OK(ptxloom_preload(&test_total_kernel));
    int last = (int)test_total_kernel.plan_count - 1; /* which every device can run */
    const Module *module = first_resident(&test_total_kernel)->modules[last];
    return (Loaded){module->handle, test_total_kernel.plans[last].entries[0].name};
}

static bool is_loaded(Loaded loaded) {
    CUfunction function;
    return ((int (*)(CUfunction *, CUmodule, const char *))ptxloom_driver_function(
               "cuModuleGetFunction"))(&function, loaded.module, loaded.entry) == 0;
}

/* Only the emulator may be asked about a module that has gone. */
TEST(unloading_reaches_every_device_and_context) {
    if (!device.emulated)
        skip();
    Loaded loaded[3];
    OK(ptxloom_unload(&test_total_kernel));
    for (int i = 0; i < 2; i++) {
        OK(ptxloom_set_device(1 - i));
        loaded[i] = load_here();
    }
    CUcontext own = create_context();
    loaded[2] = load_here();
    CALL(cuCtxPopCurrent_v2, (CUcontext *), &own);
    assert_true(is_loaded(loaded[1]));
    OK(ptxloom_unload(&test_total_kernel));
    for (int i = 0; i < 2; i++) {
        OK(ptxloom_set_device(1 - i));
        assert_false(is_loaded(loaded[i]));
    }
    CALL(cuCtxPushCurrent_v2, (CUcontext), own);
    assert_true(is_loaded(loaded[2]));
    OK(ptxloom_unload(&test_scale_kernel));
    assert_false(is_loaded(loaded[2]));
    CALL(cuCtxDestroy_v2, (CUcontext), own);
}

TEST(scalars_of_every_type_arrive) {
    float x[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}}, y[2][4], copy[2][5] = {{0}};
    float *in_place = uploaded(x, sizeof x), *device_copy = uploaded(copy, sizeof copy);
    OK(test_scale(NULL, in_place, in_place, device_copy, 2, 4, 1, 6, 0.5F, 1e-3 + 99.999, -7));
    OK(ptxloom_download(NULL, y, in_place, sizeof y));
    OK(ptxloom_download(NULL, copy, device_copy, sizeof copy));
    for (int i = 0; i < 8; i++) {
        assert_true(y[i / 4][i % 4] == x[i / 4][i % 4] / 2 + 93);
        assert_true(copy[i / 4][i % 4] == (i % 4 < 3 ? y[i / 4][i % 4] : 0));
    }
    OK(ptxloom_free(in_place));
    OK(ptxloom_free(device_copy));
}

TEST(context_a_then_b_then_a) {
    CUcontext a = create_context();
    ptxloom_stream stream_of_a;
    OK(ptxloom_stream_create(&stream_of_a));
    Sum in_a = new_sum();
    assert_true(sums_rightly(NULL, &in_a, 1));
    CUcontext b = create_context();
    sum_here(2);
    assert_true(sums_rightly(stream_of_a, &in_a, 3));
    assert_ptr_equal(current(), b);
    CALL(cuCtxDestroy_v2, (CUcontext), b);
    assert_ptr_equal(current(), a);
    assert_true(sums_rightly(NULL, &in_a, 4));
    assert_true(sums_rightly(at(STREAM_LEGACY), &in_a, 5));
    assert_true(sums_rightly(at(STREAM_PER_THREAD), &in_a, 6));
    CALL(cuCtxDestroy_v2, (CUcontext), a);
}

TEST(kernels_load_again_in_a_new_or_reset_context) {
    for (int i = 0; i < 5; i++) {
        CUcontext context = create_context();
        sum_here(i);
        CALL(cuCtxDestroy_v2, (CUcontext), context);
    }
    OK(ptxloom_set_device(0));
    sum_here(7);
    CALL(cuDevicePrimaryCtxReset_v2, (int), 0);
    sum_here(8);
}

TEST(a_stream_of_device_1_from_a_fresh_thread) {
    int count, ordinal;
    OK(ptxloom_device_count(&count));
    FAILS(ptxloom_set_device(count), ARGUMENT, "no device");
    if (count < 2)
        skip();
    OK(ptxloom_set_device(1));
    OK(ptxloom_get_device(&ordinal));
    assert_int_equal(ordinal, 1);
    Worker worker = {.sum = new_sum()};
    OK(ptxloom_stream_create(&worker.stream));
    run_threads(&worker, 1, work);
    assert_null(worker.context_after);
    OK(ptxloom_stream_destroy(worker.stream));
    OK(ptxloom_free(worker.sum.x));
    OK(ptxloom_set_device(0));
}

static void capture_and_replay(bool lend) {
    CUcontext context = create_context();
    ptxloom_stream stream;
    void *graph, *executable, *scratch;
    size_t bytes;
    Sum sum = new_sum();
    OK(ptxloom_stream_create(&stream));
    OK(ptxloom_scratch_bytes(&test_total_kernel, (int64_t[]){N}, 1, &bytes));
    OK(ptxloom_malloc(&scratch, bytes));
    OK(ptxloom_lend_scratch(stream, lend ? scratch : NULL, lend ? bytes : 0));
    OK(ptxloom_preload(&test_total_kernel));
    OK(ptxloom_memset(stream, scratch, 0, bytes));

    CALL(cuStreamBeginCapture_v2, (CUstream, int), stream, 0);
    OK(test_total(stream, sum.x, sum.result, N));
    CALL(cuStreamEndCapture, (CUstream, void **), stream, &graph);
    CALL(cuGraphInstantiateWithFlags, (void **, void *, unsigned long long), &executable, graph, 0);
    for (int32_t seed = 0; seed < 3; seed++) {
        OK(fill(stream, &sum, seed));
        CALL(cuGraphLaunch, (void *, CUstream), executable, stream);
        assert_true(holds(stream, &sum, seed));
    }
    int32_t first_sum;
    OK(ptxloom_download(stream, &first_sum, scratch, sizeof first_sum));
    assert_int_equal(first_sum, lend ? 256 * 255 / 2 + 256 * 2 : 0);

    CALL(cuGraphExecDestroy, (void *), executable);
    CALL(cuGraphDestroy, (void *), graph);
    OK(ptxloom_stream_destroy(stream));
    CALL(cuCtxDestroy_v2, (CUcontext), context);
}

TEST(a_captured_launch_replays_with_pooled_scratch) {
    capture_and_replay(false);
}

TEST(a_captured_launch_replays_with_lent_scratch) {
    capture_and_replay(true);
}

TEST(events_order_two_streams) {
    ptxloom_stream first, second;
    ptxloom_event start, done;
    Sum sum = new_sum(), copy = new_sum();
    float milliseconds = -1;
    OK(ptxloom_stream_create(&first));
    OK(ptxloom_stream_create(&second));
    OK(ptxloom_event_create(&start));
    OK(ptxloom_event_create(&done));
    OK(fill(first, &sum, 9));
    OK(ptxloom_event_record(first, start));
    OK(test_total(first, sum.x, sum.result, N));
    OK(ptxloom_event_record(first, done));
    OK(ptxloom_stream_wait(second, done));
    OK(ptxloom_copy(second, copy.result, sum.result, sizeof(int32_t)));
    assert_true(holds(second, &copy, 9));
    OK(ptxloom_event_synchronize(done));
    OK(ptxloom_event_elapsed(start, done, &milliseconds));
    assert_true(milliseconds >= 0);
    OK(ptxloom_event_destroy(start) || ptxloom_event_destroy(done));
    OK(ptxloom_stream_destroy(first) || ptxloom_stream_destroy(second));
    OK(ptxloom_free(sum.x) || ptxloom_free(copy.x));
}

TEST(exhausted_memory_leaks_nothing_and_the_next_call_works) {
    void *memory = &device;
    sum_here(0);
    FAILS(ptxloom_malloc(&memory, 2 * device.memory_bytes), OUT_OF_MEMORY, "allocating", "Free");
    assert_null(memory);
    size_t before = free_bytes();
    if (device.emulated) { /* no grid is long enough to need all of a GPU's memory for scratch */
        FAILS(test_total(NULL, at(1ULL << 50), at(16), 1LL << 32), OUT_OF_MEMORY, "scratch");
        assert_int_equal(free_bytes(), before);
    }
    sum_here(1);
}

TEST(a_fault_comes_with_the_emulators_report) {
    if (!device.emulated)
        skip();
    CUcontext context = create_context();
    Sum sum = new_sum();
    OK(test_total(NULL, at(4096), sum.result, N));
    FAILS(ptxloom_synchronize(NULL), DRIVER, "ILLEGAL_ADDRESS", "total_chunks");
    CALL(cuCtxDestroy_v2, (CUcontext), context);
    sum_here(2);
}

TEST(pointer_tables_optional_tensors_and_sms_arrive) {
    int32_t *memory = uploaded((int32_t[16]){1, 2, 10, 20}, 16 * sizeof(int32_t)), host[7];
    int32_t *bias = memory + 2, *y = memory + 4, *facts = memory + 8;
    const int32_t *const *rows = uploaded((int32_t *[]){NULL, memory}, 2 * sizeof(int32_t *));
    for (int given = 0; given < 2; given++) {
        OK(test_gather_rows(NULL, rows, given ? bias : NULL, y, facts, 2, 2, 2));
        OK(ptxloom_download(NULL, host, y, sizeof host));
        int32_t b = 10 * given;
        int32_t wanted[] = {b, 2 * b, b + 1, 2 * b + 2, device.multiprocessors, given, 32};
        assert_memory_equal(host, wanted, sizeof host);
    }
    OK(test_gather_rows(NULL, rows, NULL, NULL, facts, 2, 2, 0));
    FAILS(test_gather_rows(NULL, NULL, NULL, y, facts, 2, 2, 2), ARGUMENT, "rows is NULL");
    FAILS(test_gather_rows(NULL, rows, y, y, facts, 2, 2, 2), ARGUMENT, "overlaps bias");
    FAILS(test_gather_rows(NULL, rows, NULL, (int32_t *)rows + 3, facts, 2, 2, 2), ARGUMENT,
          "overlaps rows");
    OK(ptxloom_free(memory) || ptxloom_free((void *)rows));
}

int main(void) {
    setenv("PTXLOOM_DRIVER", "auto", 0);
    setenv("PTXLOOM_EMULATOR_DEVICES", "2", 1);
    setenv("PTXLOOM_EMULATOR_MEMORY", "64M", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixteen_threads_at_once_on_first_use),
        cmocka_unit_test(threads_take_turns_with_one_lent_buffer),
        cmocka_unit_test(freeing_a_lent_buffer_takes_it_back),
        cmocka_unit_test(a_cluster_of_sixteen_runs),
        cmocka_unit_test(unloading_reaches_every_device_and_context),
        cmocka_unit_test(scalars_of_every_type_arrive),
        cmocka_unit_test(pointer_tables_optional_tensors_and_sms_arrive),
        cmocka_unit_test(context_a_then_b_then_a),
        cmocka_unit_test(kernels_load_again_in_a_new_or_reset_context),
        cmocka_unit_test(a_stream_of_device_1_from_a_fresh_thread),
        cmocka_unit_test(a_captured_launch_replays_with_pooled_scratch),
        cmocka_unit_test(a_captured_launch_replays_with_lent_scratch),
        cmocka_unit_test(events_order_two_streams),
        cmocka_unit_test(exhausted_memory_leaks_nothing_and_the_next_call_works),
        cmocka_unit_test(a_fault_comes_with_the_emulators_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
