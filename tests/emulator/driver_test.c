/* The driver: what it refuses and with which codes, its contexts and memory, and its extensions. */
#include "tests/emulator/support.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

#define INVALID CUDA_ERROR_INVALID_VALUE

static const char counting[] = "red.global.add.u32 [%data], 1;";

static uint32_t word_at(CUdeviceptr address) {
    uint32_t word = 0;
    OK(cuMemcpyDtoH_v2(&word, address, sizeof word));
    return word;
}

TEST(it_starts_from_its_variables) {
    int count;
    GIVES(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED, "cuInit");
    setenv("PTXLOOM_EMULATOR_ARCH", "sm_70", 1);
    GIVES(cuInit(0), INVALID, "PTXLOOM_EMULATOR_ARCH is 'sm_70'");
    setenv("PTXLOOM_EMULATOR_ARCH", "sm_86", 1);
    setenv("PTXLOOM_EMULATOR_WAIVE", "tcgen05-fences,races", 1);
    GIVES(cuInit(0), INVALID, "PTXLOOM_EMULATOR_WAIVE names 'races'");
    unsetenv("PTXLOOM_EMULATOR_WAIVE");
    setenv("PTXLOOM_EMULATOR_ARCH", "sm_86", 1);
    setenv("PTXLOOM_EMULATOR_DEVICES", "two", 1);
    GIVES(cuInit(0), INVALID, "PTXLOOM_EMULATOR_DEVICES is 'two'");
    setenv("PTXLOOM_EMULATOR_DEVICES", "2", 1);
    setenv("PTXLOOM_EMULATOR_MEMORY", "9G", 1);
    start_emulator("sm_86");
    char name[64];
    OK(cuDeviceGetName(name, sizeof name, 1));
    assert_string_equal(name, "ptxloom emulator (sm_86)");
    GIVES(cuDeviceGetName(name, sizeof name, 2), CUDA_ERROR_INVALID_DEVICE, "no device 2");
}

TEST(modules_that_are_too_new) {
    const char *ptx = module_with("");
    CUmodule module;
    GIVES(cuModuleLoadData(&module, replaced(ptx, "8.8", "9.1")),
          CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "9.1");
    GIVES(cuModuleLoadData(&module, replaced(ptx, "sm_86", "sm_89")), CUDA_ERROR_INVALID_PTX,
          "cannot run on sm_86");
    GIVES(cuModuleLoadData(&module, replaced(ptx, "sm_86", "sm_80a")), CUDA_ERROR_INVALID_PTX,
          "cannot run");
    GIVES(cuModuleLoadData(&module, replaced(ptx, "8.8", "7.0")), CUDA_ERROR_INVALID_PTX,
          "too old");
    GIVES(cuModuleLoadData(&module, "\177ELF"), CUDA_ERROR_NO_BINARY_FOR_GPU, "machine code");
    GIVES(cuModuleLoadData(&module, "hello"), CUDA_ERROR_INVALID_IMAGE, "expected .version");

    char log[200] = "";
    void *values[] = {log, (void *)sizeof log};
    GIVES(cuModuleLoadDataEx(&module, module_with("nonsense;"), 2, (int[]){5, 6}, values),
          CUDA_ERROR_INVALID_PTX, "");
    assert_non_null(strstr(log, "PTX line 10: nonsense"));

    CUfunction kernel;
    OK(cuModuleLoadData(&module, replaced(ptx, "sm_86", "sm_80")));
    GIVES(cuModuleGetFunction(&kernel, module, "other"), CUDA_ERROR_NOT_FOUND, "'other'");
    OK(cuModuleGetFunction(&kernel, module, "test"));
    OK(cuModuleUnload(module));
    GIVES(run_kernel(kernel, (Shape){1, 1, 0}, 0), CUDA_ERROR_INVALID_HANDLE,
          "not a live function");
}

TEST(launches_beyond_the_limits) {
    CUfunction kernel = load_kernel(module_with(""));
    void *arguments[] = {&(CUdeviceptr){0}};
#define LAUNCH(...) cuLaunchKernel(kernel, __VA_ARGS__, NULL, arguments, NULL)
    GIVES(LAUNCH(0, 1, 1, 1, 1, 1, 0), INVALID, "grid");
    GIVES(LAUNCH(1U << 31, 1, 1, 1, 1, 1, 0), INVALID, "grid");
    GIVES(LAUNCH(1, 65536, 1, 1, 1, 1, 0), INVALID, "grid");
    GIVES(LAUNCH(1, 1, 65536, 1, 1, 1, 0), INVALID, "grid");
    GIVES(LAUNCH(1, 1, 1, 1, 1, 65, 0), INVALID, "block");
    GIVES(LAUNCH(1, 1, 1, 64, 17, 1, 0), INVALID, "block");
    OK(LAUNCH(1, 1, 1, 16, 1, 64, 32 * 1024));
    GIVES(LAUNCH(1, 1, 1, 1, 1, 1, 32 * 1024 + 1), INVALID, "cuFuncSetAttribute asks for more");
    GIVES(cuFuncSetAttribute(kernel, CU_FUNC_MAX_DYNAMIC_SHARED, 83 * 1024 + 1), INVALID,
          "to give");
    OK(cuFuncSetAttribute(kernel, CU_FUNC_MAX_DYNAMIC_SHARED, 83 * 1024));
    OK(LAUNCH(1, 1, 1, 1, 1, 1, 83 * 1024));
    GIVES(run_kernel(kernel, (Shape){2, 1, 2}, 0), CUDA_ERROR_INVALID_CLUSTER_SIZE, "cluster");
    GIVES(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL), INVALID, "parameters");
    kernel = load_kernel(replaced(module_with(""), ") {", ") .reqntid 512 .maxnreg 255 {"));
    GIVES(LAUNCH(1, 1, 1, 256, 1, 1, 0), INVALID, "requires a block of (512, 1, 1)");
    GIVES(LAUNCH(1, 1, 1, 512, 1, 1, 0), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "registers");
#undef LAUNCH
}

TEST(a_context_keeps_its_own) {
    CUfunction foreign = load_kernel(module_with(counting));
    CUdeviceptr data = device_copy(&(uint32_t){0}, 4);
    CUcontext first, second, current;
    CUstream stream;
    OK(cuCtxGetCurrent(&first));
    OK(cuCtxCreate_v2(&second, 0, 1));
    OK(cuStreamCreate(&stream, 0));
    GIVES(run_kernel(foreign, (Shape){1, 1, 0}, data), CUDA_ERROR_INVALID_HANDLE, "kernel belongs");
    CUfunction own = load_kernel(module_with(counting));
    GIVES(run_kernel(own, (Shape){1, 1, 0}, data), CUDA_ERROR_ILLEGAL_ADDRESS, "another context");
    OK(cuCtxEnablePeerAccess(first, 0));
    OK(run_kernel(own, (Shape){3, 5, 0}, data));
    assert_int_equal(word_at(data), 15);

    CUdeviceptr lost = device_copy(NULL, 4);
    OK(cuCtxPushCurrent_v2(first));
    GIVES(cuLaunchKernel(foreign, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&data}, NULL),
          CUDA_ERROR_INVALID_HANDLE, "stream belongs");
    OK(cuCtxDestroy_v2(second));
    GIVES(cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE, "");
    GIVES(cuMemFree_v2(lost), INVALID, "in no allocation");
    OK(cuCtxPopCurrent_v2(&current));
    GIVES(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED, "");
    OK(cuCtxPopCurrent_v2(&current));
    OK(cuCtxSynchronize());
}

TEST(a_fault_sticks_until_a_reset) {
    unsigned long long before, after;
    CUdeviceptr data;
    CUcontext context;
    OK(cuCtxGetId(NULL, &before));
    OK(cuLaunchKernel(load_kernel(module_with(counting)), 1, 1, 1, 1, 1, 1, 0, NULL,
                      (void *[]){&(CUdeviceptr){0}}, NULL));
    GIVES(cuStreamSynchronize(NULL), CUDA_ERROR_ILLEGAL_ADDRESS, "in kernel test");
    GIVES(cuMemAlloc_v2(&data, 4), CUDA_ERROR_ILLEGAL_ADDRESS, "in kernel test");
    OK(cuDevicePrimaryCtxReset_v2(0));
    GIVES(cuMemAlloc_v2(&data, 4), CUDA_ERROR_CONTEXT_IS_DESTROYED, "");
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxGetId(NULL, &after));
    assert_true(after != before);
    size_t spare, total;
    OK(cuMemGetInfo_v2(&spare, &total));
    assert_true(spare == total);
}

TEST(memory_is_taken_as_it_is_touched) {
    const size_t bytes = (size_t)8 << 30;
    CUdeviceptr data = device_copy(NULL, bytes), more;
    GIVES(cuMemAlloc_v2(&more, bytes), CUDA_ERROR_OUT_OF_MEMORY, "the device has 1073741824 left");
    OK(cuMemsetD8_v2(data, 0, bytes));
    const char *body = "mad.wide.u32 %mine, %t, 1 << 27, %data; st.global.b32 [%mine], %t;";
    OK(run_kernel(load_kernel(module_with(body)), (Shape){1, 64, 0}, data));
    assert_int_equal(word_at(data + (63ULL << 27)), 63);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    assert_true(usage.ru_maxrss < 512 * 1024);
    GIVES(cuMemcpyDtoH_v2(&more, data + bytes - 4, 8), INVALID, "overrun");
    GIVES(cuMemFree_v2(data + 256), INVALID, "not an address that an allocation returned");
    OK(cuMemFree_v2(data));
    GIVES(cuMemFree_v2(data), INVALID, "in no allocation");
}

TEST(a_profile_counts_sectors_and_conflicts) {
    const char *body =
        ".loc 1 3 0\nld.global.b32 %r0, [%mine+4];\n"
        "mad.lo.u32 %r1, %t, 28, %own; st.shared.b32 [%r1], %r0;\n"
        "mad.lo.u32 %r1, %t, 12, %own; st.shared.v4.b32 [%r1+2048], {0, 0, 0, 0};\n"
        "bar.sync 0; ld.shared.b32 %r0, [buffer]; mad.lo.u32 %r1, %t, 60, %own;\n"
        "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r2, %r3}, [%r1];\n"
        "wmma.load.a.sync.aligned.row.m16n16k16.shared.bf16 {%r0, %r1, %r2, %r3}, [buffer], 32;"
        "wmma.load.b.sync.aligned.row.m16n16k16.shared.bf16 {%r0, %r1, %r2, %r3}, [buffer], 24;"
        "wmma.load.a.sync.aligned.col.m16n16k8.shared.tf32 {%r0, %r1, %r2, %r3}, [buffer], 16;"
        "wmma.load.c.sync.aligned.row.m16n16k16.shared.f32"
        " {%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}, [buffer], 24;";
    static const struct {
        const char *instruction;
        uint64_t costs[5]; /* for each block */
    } wanted[] = {{"ld.global.b32", {1, 5, 4, 0, 0}},
                  {"st.shared.b32", {1, 0, 0, 8, 7}},
                  {"st.shared.v4.b32", {1, 0, 0, 4, 0}},
                  {"ld.shared.b32", {1, 0, 0, 1, 0}},
                  {"ldmatrix.sync.aligned.m8n8.x2.shared.b16", {1, 0, 0, 8, 6}},
                  {"wmma.load.a.sync.aligned.row.m16n16k16.shared.bf16", {1, 0, 0, 16, 12}},
                  {"wmma.load.b.sync.aligned.row.m16n16k16.shared.bf16", {1, 0, 0, 4, 0}},
                  {"wmma.load.a.sync.aligned.col.m16n16k8.shared.tf32", {1, 0, 0, 8, 4}},
                  {"wmma.load.c.sync.aligned.row.m16n16k16.shared.f32", {1, 0, 0, 8, 0}}};
    ptxloom_emulator_profile_begin();
    ptxloom_emulator_sample_blocks(4); /* 0, 4, 8 and 9 */
    OK(run_kernel(load_kernel(module_with(body)), (Shape){10, 32, 0}, device_copy(NULL, 256)));
    ptxloom_emulator_sample_blocks(0);
    const EmulatorProfileLine *lines;
    int found = 0;
    for (size_t i = 0, count = ptxloom_emulator_profile_end(&lines); i < count; i++) {
        const EmulatorProfileLine *line = &lines[i];
        if (found == COUNT_OF(wanted) || strcmp(line->instruction, wanted[found].instruction) != 0)
            continue;
        const uint64_t costs[] = {line->executions, line->sectors, line->least_sectors,
                                  line->wavefronts, line->bank_conflicts};
        for (int cost = 0; cost < COUNT_OF(costs); cost++)
            assert_int_equal(costs[cost], 4 * wanted[found].costs[cost]);
        assert_int_equal(line->source_line, 3);
        found++;
    }
    assert_int_equal(found, COUNT_OF(wanted));
}

typedef struct Worker {
    pthread_t thread;
    const char *ptx;
    int device, failures;
    uint32_t count;
} Worker;

static void *use_own_context(void *argument) {
    Worker *worker = argument;
    CUcontext context;
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CUdeviceptr data = 0;
    worker->failures = cuCtxCreate_v2(&context, 0, worker->device) ||
                       cuModuleLoadData(&module, worker->ptx) ||
                       cuModuleGetFunction(&kernel, module, "test") || cuMemAlloc_v2(&data, 4) ||
                       cuMemsetD32_v2(data, 0, 1) || run_kernel(kernel, (Shape){8, 40, 0}, data) ||
                       cuMemcpyDtoH_v2(&worker->count, data, 4) || cuCtxDestroy_v2(context);
    return NULL;
}

TEST(sixteen_threads_at_once) {
    Worker workers[16];
    for (int i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (Worker){.ptx = module_with(counting), .device = i % 2};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, use_own_context, &workers[i]), 0);
    }
    for (int i = 0; i < COUNT_OF(workers); i++) {
        pthread_join(workers[i].thread, NULL);
        assert_int_equal(workers[i].failures, 0);
        assert_int_equal(workers[i].count, 320);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_starts_from_its_variables),
        cmocka_unit_test(modules_that_are_too_new),
        cmocka_unit_test(launches_beyond_the_limits),
        cmocka_unit_test(a_context_keeps_its_own),
        cmocka_unit_test(a_fault_sticks_until_a_reset),
        cmocka_unit_test(memory_is_taken_as_it_is_touched),
        cmocka_unit_test(a_profile_counts_sectors_and_conflicts),
        cmocka_unit_test(sixteen_threads_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
