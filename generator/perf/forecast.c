#include "generator/perf/forecast.h"

#include <math.h>

enum { USUAL_BAND = 8 };

/* The pass that the spec wrote, of which the compiler may have made several. */
static const Pass *written_pass(const Program *written, const Pass *pass) {
    FOR_EACH (const Pass *const, each, written->passes) {
        const Location *location = &(*each)->location;
        if (location->source == pass->location.source && location->line == pass->location.line &&
            location->column == pass->location.column)
            return *each;
    }
    return pass;
}

/* For a product over a grid of two tiled axes. The rows are the axis that has the tile's m. */
static Panels find_panels(const Plan *plan, const Pass *pass, const Tiling *tiling,
                          const PassWork *work, const EntryShape *shape) {
    if (!tiling->m || pass->grid.count != 2)
        return (Panels){0};
    const Axis *const *axes = pass->grid.items;
    int down = axes[0]->tile != tiling->m;
    if (axes[down]->tile != tiling->m || axes[!down]->tile != tiling->n)
        return (Panels){0};
    double rows = work->grid[down], columns = work->grid[!down];
    double loaded = 0, sides = tiling->m + tiling->n;
    for (int i = 0; i < shape->launch.work_count; i++)
        loaded += shape->launch.work[i].units[PHASE_PIPELINE] / shape->launch.work_count;
    loaded *= shape->launch.demands[PHASE_PIPELINE].loaded_bytes * (double)shape->launch.blocks;
    /* A convolution's panels overlap, so together they are no larger than what it reads. */
    double side_bytes = fmin(loaded / (rows * columns * sides),
                             work->loaded_bytes / (rows * tiling->m + columns * tiling->n));
    return (Panels){rows, columns, plan->schedule->band ? plan->schedule->band : USUAL_BAND,
                    side_bytes * tiling->m, side_bytes * tiling->n};
}

static EntryForecast forecast_entry(Arena *arena, const Machine *machine, const Kernel *kernel,
                                    const Plan *plan, const Entry *entry,
                                    const Argument *arguments) {
    EntryForecast forecast = {describe_entry_shape(arena, machine, kernel, plan, entry, arguments),
                              .loads = NEW_ARRAY(arena, double, machine->multiprocessors),
                              .k_splits = 1};
    EntryShape *shape = &forecast.shape;
    if (shape->launch.blocks) {
        PassWork work =
            count_pass_work(arena, kernel, &plan->schedule->program, entry->pass, arguments);
        /* Scratch goes from one pass to the next through the L2, as far as it fits. */
        double spilled = fmax(0, work.scratch_bytes - machine->l2_mib * 0x1p19);
        shape->launch.unique_bytes =
            fmin(shape->moved_bytes, work.loaded_bytes + work.stored_bytes + spilled);
        const Program *unsplit = plan->schedule->unsplit;
        const Pass *pass = entry->pass;
        if (unsplit && entry->tiling.m) {
            pass = written_pass(unsplit, pass);
            work = count_pass_work(arena, kernel, unsplit, pass, arguments);
        }
        shape->launch.panels = find_panels(plan, pass, &entry->tiling, &work, shape);
        forecast.k_splits = work.splits * fmax(1, shape->tiles / work.tiles);
    }
    forecast.estimate = estimate_launch(machine, &shape->launch, forecast.loads);
    return forecast;
}

Forecast forecast_plan(Arena *arena, const Machine *machine, const Kernel *kernel, const Plan *plan,
                       const Argument *arguments) {
    Forecast forecast = {machine, .entries = NEW_ARRAY(arena, EntryForecast, plan->entries.count)};
    double longest = -1;
    for (int i = 0; i < plan->entries.count; i++) {
        EntryForecast *entry = &forecast.entries[i];
        *entry = forecast_entry(arena, machine, kernel, plan, &plan->entries.items[i], arguments);
        forecast.seconds += entry->estimate.seconds;
        forecast.is_uncertain |= entry->shape.is_uncertain;
        forecast.limit = entry->estimate.seconds > longest ? entry->estimate.limit : forecast.limit;
        longest = fmax(longest, entry->estimate.seconds);
    }
    return forecast;
}
