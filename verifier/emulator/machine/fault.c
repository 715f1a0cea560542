/* Reports. Each says what went wrong, and then where:
 *
 *     out of bounds: a 4-byte store at global address 0x1000001000500, 0 bytes past the end of ...
 *       in kernel scale, block (3, 0, 0), thread (32, 0, 0)
 *       at PTX line 41 (st.global.f32; scale.yaml:9) */
#include "verifier/emulator/machine/machine.h"

#include <stdio.h>

const char *thread_words(Arena *arena, const Launch *launch, uint32_t thread) {
    const uint32_t *extents = launch->block;
    return string_format(arena, "thread (%u, %u, %u)", thread % extents[0],
                         thread / extents[0] % extents[1], thread / extents[0] / extents[1]);
}

const char *op_words(Arena *arena, const Op *op) {
    const PtxInstruction *instruction = op->instruction;
    Text text = {.arena = arena};
    text_printf(&text, "PTX line %d (%s", instruction->line, instruction->name);
    if (instruction->source_file && instruction->source_line)
        text_printf(&text, "; %s:%d", instruction->source_file, instruction->source_line);
    text_append(&text, ")");
    return text_string(&text);
}

const char *describe_thread(const Warp *warp, unsigned lane) {
    return thread_words(&warp->cluster->arena, warp->cluster->launch,
                        (uint32_t)warp->index * WARP_SIZE + lane);
}

const char *describe_op(Cluster *cluster, const Op *op) {
    return op_words(&cluster->arena, op);
}

void write_report(Report *report, const char *problem, const Launch *launch,
                  const uint32_t block[3], const char *thread, const char *op) {
    snprintf(report->words, sizeof report->words,
             "%.1200s\n  in kernel %.300s, block (%u, %u, %u), %s\n  at %s", problem,
             launch->program->entry->name, block[0], block[1], block[2], thread, op);
}

void fault(const Warp *warp, const Op *op, unsigned lane, CUresult code, const char *format, ...) {
    Cluster *cluster = warp->cluster;
    Text text = {.arena = &cluster->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    cluster->report.code = code;
    write_report(&cluster->report, text_string(&text), cluster->launch, warp->block->id,
                 describe_thread(warp, lane), describe_op(cluster, op));
    longjmp(cluster->on_fault, 1);
}

/* The op that a lane waits in. A lane that has just failed to pass an mbarrier is after it. */
static const Op *waiting_op(const Warp *warp, unsigned lane) {
    const Op *op = &warp->cluster->ops[warp->lane_pc[lane]];
    if ((warp->at_barrier | warp->syncing) >> lane & 1)
        return op - 1;
    return warp->yielded >> lane & 1 && !op->gathering && op > warp->cluster->ops ? op - 1 : op;
}

void fault_deadlock(Cluster *cluster) {
    Text text = {.arena = &cluster->arena};
    const Warp *culprit = NULL;
    const Op *previous = NULL;
    for (int rank = 0; rank < cluster->block_count; rank++) {
        for (int index = 0; index < cluster->warps_per_block; index++) {
            const Warp *warp = &cluster->blocks[rank].warps[index];
            if (warp->alive && (!culprit || (warp->gathering && !culprit->gathering)))
                culprit = warp;
            FOR_LANES (lane, warp->alive) {
                if (waiting_op(warp, lane) == previous)
                    continue;
                previous = waiting_op(warp, lane);
                text_printf(&text, "\n    from %s", describe_thread(warp, lane));
                if (cluster->block_count > 1)
                    text_printf(&text, " of the block of rank %d", rank);
                text_printf(&text, ": %s", describe_op(cluster, previous));
            }
        }
    }
    if (!culprit)
        __builtin_unreachable();
    unsigned lane = first_lane(culprit->gathering ? culprit->gathering : culprit->alive);
    fault(culprit, waiting_op(culprit, lane), lane, CUDA_ERROR_LAUNCH_TIMEOUT,
          "%s: every thread that is left waits for ever%s",
          culprit->gathering ? "deadlock in a divergent warp" : "deadlock", text_string(&text));
}
