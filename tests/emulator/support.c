#include "tests/emulator/support.h"

#include <stdlib.h>

Arena scratch;
static const char *target;

void check_result(int result, CUresult code, const char *words, const char *what, const char *file,
                  int line) {
    const char *report = result ? ptxloom_emulator_last_report() : "";
    if (result == (int)code && strstr(report, words))
        return;
    print_error("%s\ngave %d, '%s',\nnot %d, '%s'\n", what, result, report, code, words);
    _fail(file, line);
}

void start_emulator(const char *arch) {
    setenv("PTXLOOM_EMULATOR_ARCH", arch, 1);
    setenv("PTXLOOM_EMULATOR_SANITIZE", "1", 1);
    target = !strcmp(arch, "sm_90") ? "sm_90a" : strlen(arch) > 5 ? FORMAT("%sf", arch) : arch;
    CUcontext context = NULL;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
}

const char *module_with(const char *body) {
    return FORMAT(".version 8.8\n.target %s\n.address_size 64\n"
                  ".entry test(.param .u64 pointer) {\n"
                  ".shared .align 1024 .b8 buffer[16384];\n"
                  ".reg .pred %%p<8>; .reg .b16 %%h<8>; .reg .b32 %%r<32>, %%t, %%own;\n"
                  ".reg .b64 %%d<8>, %%data, %%mine;\n"
                  "ld.param.u64 %%data, [pointer]; mov.u32 %%t, %%tid.x; mov.u32 %%own, buffer;\n"
                  "mad.wide.u32 %%mine, %%t, 4, %%data; mad.lo.u32 %%own, %%t, 4, %%own;\n"
                  "%s\n}\n.file 1 \"spec.yaml\"\n",
                  target, body);
}

CUfunction load_kernel(const char *ptx) {
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&kernel, module, "test"));
    return kernel;
}

CUdeviceptr device_copy(const void *data, size_t bytes) {
    CUdeviceptr address = 0;
    OK(cuMemAlloc_v2(&address, bytes));
    if (data)
        OK(cuMemcpyHtoD_v2(address, data, bytes));
    return address;
}

CUdeviceptr zeros(size_t bytes) {
    return device_copy(arena_alloc(&scratch, bytes), bytes);
}

CUresult run_kernel(CUfunction kernel, Shape shape, CUdeviceptr data) {
    CUlaunchAttribute cluster = {CU_LAUNCH_CLUSTER_DIMENSION, {shape.cluster, 1, 1}};
    CUlaunchConfig config = {{shape.blocks, 1, 1}, {shape.threads, 1, 1}, 0, NULL, &cluster,
                             shape.cluster != 0};
    CUresult result = cuLaunchKernelEx(&config, kernel, (void *[]){&data}, NULL);
    result = result ? result : cuCtxSynchronize();
    ptxloom_emulator_recover();
    return result;
}

const char *replaced(const char *text, const char *old, const char *replacement) {
    const char *at = strstr(text, old);
    if (!at)
        fail_msg("'%s' is not in the text", old);
    return at ? FORMAT("%.*s%s%s", (int)(at - text), text, replacement, at + strlen(old)) : text;
}

void check_mutants(const char *body, Shape shape, CUdeviceptr data, const Mutant *mutants) {
    const char *ptx = module_with(body);
    for (const Mutant *mutant = mutants; mutant->old; mutant++)
        check_result(
            run_kernel(load_kernel(replaced(ptx, mutant->old, mutant->replacement)), shape, data),
            mutant->code, mutant->words, FORMAT("'%s' for '%s'", mutant->replacement, mutant->old),
            __FILE__, __LINE__);
    OK(run_kernel(load_kernel(ptx), shape, data));
}
