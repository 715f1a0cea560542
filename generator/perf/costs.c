/* The blocks of a large grid are much alike, so only a sample of them runs, spread over the whole
 * grid. The emulator counts by PTX instruction, and `.loc` ties those to the spec's lines. */
#include "generator/perf/costs.h"

#include "verifier/emulator/extensions.h"

#include <stdlib.h>

enum { SAMPLE_BLOCKS = 16 };

EntryCosts *find_grids(Arena *arena, const Plan *plan, const Argument *arguments) {
    EntryCosts *entries = NEW_ARRAY(arena, EntryCosts, plan->entries.count);
    for (int i = 0; i < plan->entries.count; i++) {
        entries[i].blocks = 1;
        for (int axis = 0; axis < 3; axis++) {
            entries[i].grid[axis] =
                evaluate_constant(plan->entries.items[i].grid[axis], arguments).integer;
            entries[i].blocks *= entries[i].grid[axis];
        }
    }
    return entries;
}

static bool is_prime(int64_t number) {
    for (int64_t factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0)
            return false;
    return true;
}

/* A prime that divides no grid's first side, so that the sample does not keep to a few columns. */
static int64_t sampling_step(const EntryCosts *entries, int count) {
    const EntryCosts *largest = entries;
    for (int i = 1; i < count; i++)
        largest = entries[i].blocks > largest->blocks ? &entries[i] : largest;
    int64_t step = largest->blocks / SAMPLE_BLOCKS;
    while (step > 1 && (!is_prime(step) || largest->grid[0] % step == 0))
        step++;
    return step > 1 ? step : 1;
}

static void add_counts(Counts *counts, const EmulatorProfileLine *line, double scale) {
    counts->instructions += scale * (double)line->executions;
    counts->sectors += scale * (double)line->sectors;
    counts->least_sectors += scale * (double)line->least_sectors;
    counts->wavefronts += scale * (double)line->wavefronts;
    counts->bank_conflicts += scale * (double)line->bank_conflicts;
}

/* A persistent entry is launched with fewer blocks than its grid has, so the line says how many. */
static void add_line(Arena *arena, EntryCosts *entry, const EmulatorProfileLine *line, int cluster,
                     int64_t step) {
    int64_t last = (int64_t)line->blocks / cluster - 1;
    entry->blocks_run = (last / step + 1 + (last % step != 0)) * cluster;
    double scale = (double)line->blocks / (double)entry->blocks_run;
    entry->is_sampled = scale > 1;
    const char *file = line->source_line ? line->source_file : "";
    LineCosts *found = NULL;
    FOR_EACH (LineCosts, known, entry->lines)
        if (known->line == line->source_line && !strcmp(known->file, file))
            found = known;
    if (!found) {
        VEC_PUSH(arena, &entry->lines,
                 (LineCosts){.file = string_copy(arena, file), .line = line->source_line});
        found = &VEC_LAST(entry->lines);
    }
    add_counts(&found->counts, line, scale);
    add_counts(&entry->total, line, scale);
}

static int compare_lines(const void *left, const void *right) {
    const LineCosts *a = left, *b = right;
    int order = strcmp(a->file, b->file);
    return order ? order : a->line - b->line;
}

const char *count_costs(Launch *launch, EntryCosts *entries) {
    EmulatorProfileBegin *begin =
        (EmulatorProfileBegin *)ptxloom_driver_function("ptxloom_emulator_profile_begin");
    EmulatorProfileEnd *end =
        (EmulatorProfileEnd *)ptxloom_driver_function("ptxloom_emulator_profile_end");
    EmulatorSampleBlocks *sample =
        (EmulatorSampleBlocks *)ptxloom_driver_function("ptxloom_emulator_sample_blocks");
    if (!begin || !end || !sample)
        return "the driver is not ptxloom's emulator";
    int count = launch->plan->entries.count;
    int64_t step = sampling_step(entries, count);
    sample((uint64_t)step);
    begin();
    bool ran =
        !ptxloom_launch(launch->runnable->table, NULL, launch->packed, (size_t)launch->count) &&
        !ptxloom_synchronize(NULL);
    const EmulatorProfileLine *lines;
    size_t line_count = end(&lines);
    sample(1);
    if (!ran)
        return string_copy(launch->arena, ptxloom_last_error());
    for (int i = 0; i < count; i++) {
        EntryCosts *entry = &entries[i];
        const Entry *code = &launch->plan->entries.items[i];
        for (size_t n = 0; n < line_count; n++)
            if (!strcmp(lines[n].kernel, code->name))
                add_line(launch->arena, entry, &lines[n], code->cluster ? code->cluster : 1, step);
        if (entry->lines.count)
            qsort(entry->lines.items, (size_t)entry->lines.count, sizeof(LineCosts), compare_lines);
    }
    return NULL;
}
