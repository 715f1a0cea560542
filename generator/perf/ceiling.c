/* What a device can do at best, measured rather than looked up: a large copy for memory, and for
 * each pipe a kernel that does nothing but its instruction, in several independent chains. On
 * Hopper the instruction is wgmma, since mma.sync gets about half of its tensor cores. */
#include "generator/perf/timing.h"

enum { CHAINS = 8, THREADS = 256, BLOCKS_EACH = 4, ITERATIONS = 2048 };
enum { WARPGROUP_SUMS = 128, TILE_BYTES = THREADS * 128 };

typedef struct Probe {
    const char *instruction;
    const char *sum_type;
    int sums; /* in one chain */
    const char *operands;
    double operations; /* for one warp */
} Probe;

#define FRAGMENTS "{%a, %a, %a, %a}, {%a, %a}"

static const Probe probes[PIPE_COUNT] = {
    [PIPE_8_BIT] = {"mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32", "s32", 4, FRAGMENTS,
                    2 * 16 * 8 * 32},
    [PIPE_16_BIT] = {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "f32", 4, FRAGMENTS,
                     2 * 16 * 8 * 16},
    [PIPE_TF32] = {"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", "f32", 4, FRAGMENTS,
                   2 * 16 * 8 * 8},
    [PIPE_F32] = {"fma.rn.f32", "f32", 1, "%a, %a", 2 * 32},
    [PIPE_F64] = {"fma.rn.f64", "f64", 1, "%wide, %wide", 2 * 32},
};

static const Probe warpgroup_probes[PIPE_COUNT] = {
    [PIPE_8_BIT] = {"wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8", "s32", WARPGROUP_SUMS,
                    "%tile, %tile, 1", 2 * 16 * 256 * 32},
    [PIPE_16_BIT] = {"wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16", "f32", WARPGROUP_SUMS,
                     "%tile, %tile, 1, 1, 1, 0, 0", 2 * 16 * 256 * 16},
    [PIPE_TF32] = {"wgmma.mma_async.sync.aligned.m64n256k8.f32.tf32.tf32", "f32", WARPGROUP_SUMS,
                   "%tile, %tile, 1, 1, 1", 2 * 16 * 256 * 8},
};

static const Probe *probe_for(const ptxloom_device_info *device, Pipe pipe) {
    bool has_wgmma = device->capability == 90 && warpgroup_probes[pipe].instruction;
    return has_wgmma ? &warpgroup_probes[pipe] : &probes[pipe];
}

static bool is_wgmma(const Probe *probe) {
    return probe->sums == WARPGROUP_SUMS;
}

const char *pipe_instruction(const ptxloom_device_info *device, Pipe pipe) {
    const Probe *probe = probe_for(device, pipe);
    return is_wgmma(probe) ? "wgmma" : probe->sums > 1 ? "mma.sync" : "fma";
}

/* Enough that the loop's own instructions do not count. */
static int instructions_in_iteration(const Probe *probe) {
    return is_wgmma(probe) ? 8 : (probe->sums == 1 ? 32 : 4) * CHAINS;
}

/* Both operands are one tile in shared memory: a row of 128 swizzled bytes for each thread. */
static void append_tile(Text *text) {
    text_printf(
        text,
        ".shared .align 1024 .b8 rows[%d]; .reg .b32 %%row, %%start; .reg .b64 %%tile;\n"
        "mov.u32 %%start, rows; mov.u32 %%row, %%tid.x; mad.lo.u32 %%row, %%row, 128, %%start;\n",
        TILE_BYTES);
    for (int offset = 0; offset < 128; offset += 16)
        text_printf(text, "st.shared.v4.b32 [%%row+%d], {%%a, %%a, %%a, %%a};\n", offset);
    text_append(text, "fence.proxy.async; bar.sync 0;\n"
                      "bfe.u32 %start, %start, 4, 14; cvt.u64.u32 %tile, %start;\n"
                      "or.b64 %tile, %tile, 0x4000004000010000;\n");
}

static const char *sums_text(Arena *arena, int first, int count) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%%s%d", i ? ", " : "", first + i);
    return count == 1 ? text.data : string_format(arena, "{%s}", text.data);
}

static void append_iteration(Text *text, const Probe *probe, int chains) {
    text_append(text, is_wgmma(probe) ? "wgmma.fence.sync.aligned;\n" : "");
    for (int n = 0; n < instructions_in_iteration(probe); n++) {
        const char *sums = sums_text(text->arena, n % chains * probe->sums, probe->sums);
        text_printf(text, "%s %s, %s", probe->instruction, sums, probe->operands);
        text_append(text, is_wgmma(probe) ? ";\n" : string_format(text->arena, ", %s;\n", sums));
    }
    if (is_wgmma(probe))
        text_append(text, "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n");
}

/* The sums start from loads and end in stores, so that ptxas can neither merge nor drop a chain.
 * A block's two warpgroups are wgmma's chains. */
static const char *probe_text(Arena *arena, const Probe *probe) {
    Text text = {.arena = arena};
    const char *type = probe->sum_type;
    int chains = is_wgmma(probe) ? 1 : CHAINS, sums = chains * probe->sums;
    text_printf(&text,
                ".version 8.0\n.target %s\n.address_size 64\n"
                ".visible .entry probe(.param .u64 data, .param .u32 iterations) .reqntid %d {\n"
                ".reg .pred %%more; .reg .b32 %%a, %%left; .reg .b64 %%data; .reg .f64 %%wide;\n"
                ".reg .%s %%s<%d>;\n"
                "ld.param.u64 %%data, [data]; ld.param.u32 %%left, [iterations];\n"
                "ld.global.b32 %%a, [%%data]; ld.global.f64 %%wide, [%%data];\n",
                is_wgmma(probe) ? "sm_90a" : "sm_80", THREADS, type, sums);
    if (is_wgmma(probe))
        append_tile(&text);
    for (int i = 0; i < sums; i++)
        text_printf(&text, "ld.global.%s %%s%d, [%%data+%d];\n", type, i, 8 * i);
    text_append(&text, "again:\n");
    append_iteration(&text, probe, chains);
    text_append(&text, "sub.u32 %left, %left, 1; setp.ne.u32 %more, %left, 0; @%more bra again;\n");
    for (int i = 0; i < sums; i++)
        text_printf(&text, "st.global.%s [%%data+%d], %%s%d;\n", type, 8 * (sums + i), i);
    text_append(&text, "}\n");
    return text_string(&text);
}

typedef int LoadModule(void **module, const void *image, unsigned count, void *keys, void *values);
typedef int GetFunction(void **function, void *module, const char *name);
typedef int UnloadModule(void *module);
typedef int LaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned x, unsigned y, unsigned z, unsigned shared_bytes, void *stream,
                         void **parameters, void **extra);

typedef struct Run {
    LaunchKernel *launch;
    void *function;
    uint8_t *data;
    size_t half; /* of `data` */
    unsigned blocks, iterations;
} Run;

static bool enqueue_probe(void *context, int n) {
    (void)n;
    Run *run = context;
    void *parameters[] = {&run->data, &run->iterations};
    return !run->launch(run->function, run->blocks, 1, 1, THREADS, 1, 1, 0, NULL, parameters, NULL);
}

static bool enqueue_copy(void *context, int n) {
    (void)n;
    const Run *run = context;
    return !ptxloom_copy(NULL, run->data + run->half, run->data, run->half);
}

static const char *measure_pipe(Arena *arena, const ptxloom_device_info *device, Run *run,
                                Pipe pipe, double *rate) {
    LoadModule *load = (LoadModule *)ptxloom_driver_function("cuModuleLoadDataEx");
    GetFunction *get = (GetFunction *)ptxloom_driver_function("cuModuleGetFunction");
    UnloadModule *unload = (UnloadModule *)ptxloom_driver_function("cuModuleUnload");
    const Probe *probe = probe_for(device, pipe);
    const char *failure = string_format(arena, "the driver cannot run %s", probe->instruction);
    void *module = NULL;
    if (load(&module, probe_text(arena, probe), 0, NULL, NULL))
        return failure;
    Timing timing;
    bool fine = !get(&run->function, module, "probe") &&
                !time_work(arena, device, enqueue_probe, run, &timing);
    unload(module);
    if (!fine)
        return failure;
    double warps = (double)run->blocks * THREADS / 32;
    *rate = probe->operations * instructions_in_iteration(probe) * run->iterations * warps /
            timing.median;
    return NULL;
}

const char *measure_peaks(Arena *arena, const ptxloom_device_info *device, const Work *work,
                          Peaks *peaks) {
    Run run = {.launch = (LaunchKernel *)ptxloom_driver_function("cuLaunchKernel"),
               .half = (size_t)1 << (device->emulated ? 12 : 29),
               .blocks = device->emulated ? 1 : (unsigned)device->multiprocessors * BLOCKS_EACH,
               .iterations = device->emulated ? 1 : ITERATIONS};
    void *data = NULL;
    if (ptxloom_malloc(&data, 2 * run.half))
        return string_copy(arena, ptxloom_last_error());
    run.data = data;
    /* 0x3c is an ordinary number in every type. Zeros would draw less power, and run faster. */
    const char *error = ptxloom_memset(NULL, data, 0x3c, 2 * run.half)
                            ? string_copy(arena, ptxloom_last_error())
                            : NULL;
    Timing timing;
    if (!error && !peaks->bandwidth) {
        error = time_work(arena, device, enqueue_copy, &run, &timing);
        peaks->bandwidth = error ? 0 : 2.0 * (double)run.half / timing.median;
    }
    for (Pipe pipe = 0; !error && pipe < PIPE_COUNT; pipe++)
        if (work->operations[pipe] > 0 && !peaks->operations[pipe])
            error = measure_pipe(arena, device, &run, pipe, &peaks->operations[pipe]);
    ptxloom_free(data);
    return error;
}
