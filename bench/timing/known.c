/* The files do not say which kernel a library ran. So each library has a menu, of the tiles that
 * cuBLAS, CUTLASS and FlashAttention are known to use, and is taken to run the best of it. */
#include "bench/timing/known.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 2, LONGEST_PERIOD = 256 };

const char *source_file(Source source) {
    static const char *const names[] = {"gemm.csv", "prefill.csv", "decode.csv",
                                        "h100_mma_tiles.csv", "h100_wgmma_splits.csv"};
    return names[source];
}

static int capability_of(const char *device) {
    static const char *const names[] = {"a100", "l40s", "h100", "b200"};
    static const int capabilities[] = {80, 89, 90, 100};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(device, names[i]))
            return capabilities[i];
    return 0;
}

bool read_samples(Arena *arena, const char *folder, Source source, Samples *samples) {
    static const int widths[] = {5, 7, 7, 9, 8};
    size_t length;
    const char *path = string_format(arena, "%s/%s", folder, source_file(source));
    const char *at = file_read(arena, path, 1 << 30, &length);
    if (!at)
        return false;
    for (at += strcspn(at, "\n"); *(at += strspn(at, "\r\n"));) {
        Sample sample = {.source = source};
        for (int i = 0; i < widths[source]; i++) {
            size_t width = strcspn(at, ",\r\n");
            sample.cells[i] = string_slice(arena, at, width);
            sample.microseconds = sample.numbers[i] = strtod(sample.cells[i], NULL);
            at += width + (at[width] == ',');
        }
        sample.capability = source < MMA_TILES ? capability_of(sample.cells[0]) : 90;
        if (!sample.capability || !(sample.microseconds > 0))
            return false;
        VEC_PUSH(arena, samples, sample);
    }
    return true;
}

bool is_for_fitting(const Sample *sample) {
    /* A shape is on the same side for every device, and a configuration for every size. */
    static const int firsts[] = {1, 1, 1, 1, 3}, ends[] = {4, 6, 6, 8, 7};
    uint32_t hash = 2166136261;
    for (int i = firsts[sample->source]; i < ends[sample->source]; i++)
        for (const char *at = sample->cells[i]; *at; at++)
            hash = (hash ^ (uint8_t)*at) * 16777619;
    return hash >> 16 & 1;
}

/* ---- Matrix products ---- */

static ProductProblem bf16_product(double m, double n, double k) {
    return (ProductProblem){(int64_t)m, (int64_t)n, (int64_t)k, PIPE_16_BIT, BYTES, BYTES, 0, 0};
}

/* Each tile's m, n, k, stages, and warps along m and n. */
static const int warp_tiles[][6] = {
    {256, 128, 32, 3, 4, 2}, {256, 128, 64, 3, 4, 2}, {128, 256, 32, 3, 2, 4},
    {128, 256, 64, 3, 2, 4}, {128, 128, 32, 5, 2, 2}, {128, 128, 64, 3, 2, 2},
    {256, 64, 32, 4, 4, 1},  {64, 256, 32, 4, 1, 4},  {128, 64, 64, 3, 2, 2},
    {64, 128, 64, 3, 2, 2},  {64, 64, 64, 5, 2, 2},   {32, 128, 64, 4, 1, 4},
    {32, 64, 64, 6, 1, 4},   {16, 128, 64, 4, 1, 4},  {16, 64, 128, 4, 1, 4}};

/* These have the weights along m, so that few tokens make a narrow n. */
static const int async_tiles[][6] = {
    {128, 256, 64, 4, 8, 1},  {256, 128, 64, 4, 8, 1}, {128, 192, 64, 5, 8, 1},
    {192, 192, 64, 4, 12, 1}, {256, 160, 64, 4, 8, 1}, {128, 160, 64, 5, 8, 1},
    {128, 128, 64, 6, 8, 1},  {128, 96, 64, 7, 8, 1},  {128, 64, 64, 8, 8, 1},
    {64, 128, 64, 8, 4, 1},   {64, 64, 64, 12, 4, 1},  {128, 32, 64, 10, 8, 1},
    {64, 32, 64, 16, 4, 1},   {128, 16, 64, 11, 8, 1}, {64, 16, 64, 16, 4, 1}};

static const int library_splits[] = {1, 2, 3, 4, 6, 8, 16};

static double library_gemm(const Machine *machine, const double *numbers, int choice) {
    bool is_async = machine->capability >= 90;
    const int *tile = (is_async ? async_tiles : warp_tiles)[choice / COUNT_OF(library_splits)];
    ProductProblem problem = bf16_product(numbers[1 + is_async], numbers[2 - is_async], numbers[3]);
    ProductSchedule schedule = {tile[0],
                                tile[1],
                                tile[2],
                                tile[3],
                                tile[4],
                                tile[5],
                                .cluster_m = is_async && problem.m > tile[0] ? 2 : 1,
                                .band = 8,
                                .splits = library_splits[choice % COUNT_OF(library_splits)],
                                .has_async_mma = is_async,
                                .is_persistent = is_async,
                                .overlaps_epilogue = machine->capability >= 100};
    return estimate_product(machine, &problem, &schedule).seconds;
}

/* CUTLASS's default order of tiles runs down all the rows. */
static double mma_tiles(const Machine *machine, const double *numbers) {
    int sides[7];
    for (int i = 0; i < COUNT_OF(sides); i++)
        sides[i] = (int)numbers[i + 1];
    ProductProblem problem = bf16_product(numbers[0], numbers[0], numbers[0]);
    ProductSchedule schedule = {sides[0],
                                sides[1],
                                sides[2],
                                sides[6],
                                .warps_m = sides[0] / sides[3],
                                .warps_n = sides[1] / sides[4]};
    return estimate_product(machine, &problem, &schedule).seconds;
}

/* CUTLASS's cooperative kernel, in clusters of two along m. Its swizzle counts clusters, and its
 * heuristic splits a last wave that is under half full. */
static double wgmma_splits(const Machine *machine, const Sample *sample) {
    const double *numbers = sample->numbers;
    const char *kind = sample->cells[5];
    double last_wave = fmod(numbers[0] * numbers[1] / (128 * 128), machine->multiprocessors);
    bool is_along_m = !strcmp(sample->cells[3], "Along M");
    ProductProblem problem = bf16_product(numbers[0], numbers[1], numbers[2]);
    ProductSchedule schedule = {
        128,
        128,
        64,
        6,
        8,
        1,
        .cluster_m = 2,
        .band = (int)numbers[4] * (is_along_m ? 1 : 2),
        .splits = (int)numbers[6],
        .join = JOIN_IN_ORDER,
        .is_stream_k = !strcmp(kind, "StreamK") ||
                       (!strcmp(kind, "Heuristic") && 2 * last_wave < machine->multiprocessors),
        .has_async_mma = true,
        .is_persistent = true};
    return estimate_product(machine, &problem, &schedule).seconds;
}

/* ---- Attention ---- */

typedef struct Attention {
    double batch, length, heads, key_heads, size;
} Attention;

static Attention attention_of(const double *numbers) {
    return (Attention){numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]};
}

/* A softmax takes about 6 instructions for each score, and one of them is special. */
static LaunchShape attention_block(const Machine *machine, double size, double queries, double keys,
                                   int warps) {
    bool is_async = machine->capability >= 90 && queries >= 64;
    double scores = queries * keys, loaded = 2 * keys * size * BYTES;
    LaunchShape launch = {.work_count = 1,
                          .threads = 32 * warps,
                          .stages = 2,
                          .shared_bytes =
                              (int)((is_async ? 2 : 1) * loaded + queries * size * BYTES),
                          .registers = is_async ? 0 : 255,
                          .has_async_mma = is_async,
                          .overlaps_vector_work = is_async};
    Demand *iteration = &launch.demands[PHASE_PIPELINE];
    *iteration = (Demand){
        .operations[PIPE_16_BIT] = 4 * scores * size,
        .instructions = (6 * scores + queries * size) / 32 + 40 * warps,
        .special_instructions = scores / 32,
        .shared_bytes = loaded * (is_async ? queries / 64 : 1 + fmin(warps, ceil(queries / 16))),
        .loaded_bytes = loaded,
        .fetched_bytes = loaded,
        .barriers = is_async ? 0 : 2};
    if (!is_async)
        iteration->instructions += scores * size / 1024 + iteration->shared_bytes / 512;
    /* A tile waits for its queries, masks its last scores, and cannot overlap its first softmax. */
    double own = queries * size * BYTES;
    launch.demands[PHASE_TILE] = (Demand){.instructions = 400 * warps + iteration->instructions,
                                          .waits = 1,
                                          .shared_bytes = 3 * own,
                                          .loaded_bytes = own,
                                          .fetched_bytes = own,
                                          .stored_bytes = is_async ? 0 : own,
                                          .barriers = 2};
    return launch;
}

/* The times include writing the keys and values to a cache. The longest tiles run first. */
static double library_prefill(const Machine *machine, const double *numbers) {
    Attention a = attention_of(numbers);
    bool is_async = machine->capability >= 90;
    double queries = 128, keys = is_async || a.size == 64 ? 128 : 64;
    LaunchShape launch = attention_block(machine, a.size, queries, keys, is_async ? 8 : 4);
    launch.shared_bytes = is_async ? 200 * 1024 : launch.shared_bytes;
    BlockWork work[LONGEST_PERIOD];
    int tiles = launch.work_count = (int)fmin(ceil(a.length / queries), LONGEST_PERIOD);
    for (int i = 0; i < tiles; i++)
        work[i] = (BlockWork){{[PHASE_PIPELINE] = (tiles - i) * queries / keys, [PHASE_TILE] = 1}};
    launch.work = work;
    launch.blocks = (int64_t)(tiles * a.batch * a.heads);
    double token_bytes = 2 * a.batch * a.length * a.size * BYTES,
           cached = token_bytes * a.key_heads;
    launch.unique_bytes = token_bytes * a.heads + cached;
    return estimate_launch(machine, &launch, NULL).seconds +
           estimate_streaming(machine, cached, cached, 2 * cached, false);
}

/* The heads that share a key head share a block, and the keys are cut into 1 << choice parts.
 * FlashAttention-2 pads them to a tile of 64 queries. */
static double library_decode(const Machine *machine, const double *numbers, int choice) {
    Attention a = attention_of(numbers);
    double keys = 128, parts = fmin(1 << choice, ceil(a.length / keys));
    double rows = machine->capability < 90 ? 64 : 16;
    LaunchShape launch =
        attention_block(machine, a.size, rows * ceil(a.heads / a.key_heads / rows), keys, 4);
    launch.work =
        &(BlockWork){{[PHASE_PIPELINE] = ceil(a.length / keys / parts), [PHASE_TILE] = 1}};
    launch.blocks = (int64_t)(a.batch * a.key_heads * parts);
    launch.unique_bytes = 2 * a.batch * (a.key_heads * a.length + a.heads) * a.size * BYTES;
    double outputs = a.batch * a.heads * a.size;
    return estimate_launch(machine, &launch, NULL).seconds +
           (parts > 1 ? estimate_streaming(machine, 4 * outputs * parts, BYTES * outputs, 0, false)
                      : 0);
}

/* ---- The best of a menu ---- */

static double estimate_choice(const Machine *machine, const Sample *sample, int choice) {
    switch (sample->source) {
    case GEMM: return library_gemm(machine, sample->numbers, choice);
    case PREFILL: return library_prefill(machine, sample->numbers);
    case DECODE: return library_decode(machine, sample->numbers, choice);
    case MMA_TILES: return mma_tiles(machine, sample->numbers);
    default: return wgmma_splits(machine, sample);
    }
}

double estimate_sample(const Machine *machine, Sample *sample, bool afresh) {
    int menu = sample->source == GEMM     ? COUNT_OF(warp_tiles) * COUNT_OF(library_splits)
               : sample->source == DECODE ? 8
                                          : 1;
    double best[SHORT_LIST + 1] = {INFINITY};
    int choices[SHORT_LIST + 1], kept = 0;
    for (int i = 0; i < (afresh ? menu : sample->listed); i++) {
        int choice = afresh ? i : sample->short_list[i], at = kept;
        double seconds = estimate_choice(machine, sample, choice);
        for (; at > 0 && best[at - 1] > seconds; at--) {
            best[at] = best[at - 1];
            choices[at] = choices[at - 1];
        }
        best[at] = seconds;
        choices[at] = choice;
        kept += kept < SHORT_LIST;
    }
    memcpy(sample->short_list, choices, sizeof *choices * (size_t)kept);
    sample->listed = kept;
    return best[0] * 1e6;
}
