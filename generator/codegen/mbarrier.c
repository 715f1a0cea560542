/* Lowers the pipelines between warp roles, and those that TMA fills.
 *
 * Each stage has two mbarriers. *Full* completes when the producer has announced the stage's bytes
 * and they have all arrived, when its dots are done, or when all its warps have stored. *Empty*
 * completes when every warp that reads the stage has released it, in each block of the cluster that
 * the producer writes to. Each side keeps its own stage and phase.
 *
 * In a pair, the first block's MMA warp works for both. So whatever it waits for arrives at that
 * block's barriers, and whatever it signals goes to both. */
#include "generator/codegen/lowerer.h"

enum { BARRIER_BYTES = 8 };

/* Where a side is in a pipeline: two variables. If its stages are a power of two, one that counts
 * on past them holds both, and `phase` is NULL. */
typedef struct Cursor {
    Value *stage, *phase;
} Cursor;

static int64_t empty_barriers(const Pipeline *pipeline) {
    return pipeline->barriers->offset + (int64_t)pipeline->stages * BARRIER_BYTES;
}

static Value *in_stage(Graph *graph, Value *base, Value *stage) {
    return binary(graph, OP_ADD, base, with_integer(graph, OP_MUL, stage, BARRIER_BYTES));
}

Value *full_barrier(Lowerer *lowerer, const Pipeline *pipeline, Value *stage, int64_t *offset) {
    *offset = pipeline->barriers->offset;
    return in_stage(lowerer->graph, shared_base(lowerer), stage);
}

/* The blocks that fill each other's stages. */
static int sharing_blocks(const Lowerer *lowerer, const Pipeline *pipeline) {
    FOR_EACH (Buffer *const, buffer, pipeline->buffers) {
        if ((*buffer)->space == SPACE_CLUSTER)
            return lowerer->unit->graph->cluster;
    }
    return 1;
}

/* What fills a pipeline's stages. */
typedef enum Filler { BY_TMA, BY_DOTS, BY_CONSUMERS, BY_GATHERS } Filler;

static Filler filler_of(const Pipeline *pipeline) {
    const Buffer *buffer = pipeline->buffers.count ? pipeline->buffers.items[0] : NULL;
    if (buffer && buffer->space == SPACE_TENSOR)
        return buffer->is_loaded ? BY_DOTS : BY_CONSUMERS;
    return buffer && buffer->copy->copies_by_threads ? BY_GATHERS : BY_TMA;
}

static int count_releases(const Lowerer *lowerer, const Value *wait) {
    int blocks = sharing_blocks(lowerer, wait->pipeline);
    if (wait->kind == VALUE_NEXT_TILE)
        return count_tile_readers(lowerer);
    if (wait->role == ROLE_MMA)
        return blocks;
    return blocks * issuing_blocks(lowerer) << (lowerer->unit->graph->thread_bits - LANE_BITS);
}

static int count_commits(const Lowerer *lowerer, const Pipeline *pipeline) {
    switch (filler_of(pipeline)) {
    case BY_CONSUMERS: return 1 << (lowerer->unit->graph->thread_bits - LANE_BITS);
    case BY_GATHERS: return 1 << WARPGROUP_BITS;
    default: return 1;
    }
}

static const char *init_text(Arena *arena, int count) {
    return string_format(arena, "mbarrier.init.shared::cta.b64 [$0$+], %d;", count);
}

static int pipeline_number(const Lowerer *lowerer, const Pipeline *pipeline) {
    int number = 0;
    while (number < lowerer->pipelines.count && lowerer->pipelines.items[number] != pipeline)
        number++;
    return number;
}

bool start_pipelines(Lowerer *lowerer) {
    Graph *graph = lowerer->graph, *tiles = lowerer->unit->graph;
    ValueList ops = pinned_values(tiles, tiles->body);
    FOR_EACH (Value *, op, ops) {
        Pipeline *pipeline = (*op)->kind == VALUE_CONSUMER_WAIT || (*op)->kind == VALUE_NEXT_TILE
                                 ? (*op)->pipeline
                                 : NULL;
        if (!pipeline || pipeline_number(lowerer, pipeline) < lowerer->pipelines.count)
            continue;
        VEC_PUSH(graph->arena, &lowerer->pipelines, pipeline);
        Value *first = with_integer(graph, OP_EQ, lowerer->thread, 0);
        const char *full = init_text(graph->arena, count_commits(lowerer, pipeline)),
                   *empty = init_text(graph->arena, count_releases(lowerer, *op));
        for (int64_t at = 0; at < (int64_t)pipeline->stages * BARRIER_BYTES; at += BARRIER_BYTES) {
            emit_effect_on(lowerer, full, shared_base(lowerer), pipeline->barriers->offset + at,
                           first);
            emit_effect_on(lowerer, empty, shared_base(lowerer), empty_barriers(pipeline) + at,
                           first);
        }
    }
    return lowerer->pipelines.count;
}

/* A new barrier counts as having completed phase 1, so the producer finds every stage empty. */
void start_cursors(Lowerer *lowerer) {
    Graph *graph = lowerer->graph;
    lowerer->cursors = NEW_ARRAY(graph->arena, Cursor, 2 * lowerer->pipelines.count);
    for (int i = 0; i < 2 * lowerer->pipelines.count; i++) {
        int stages = lowerer->pipelines.items[i / 2]->stages, phase = i % 2;
        bool counts = is_power_of_two(stages);
        Cursor *cursor = &lowerer->cursors[i];
        cursor->stage = emit_copy(lowerer, integer(graph, TYPE_I32, counts ? phase * stages : 0));
        cursor->phase = counts ? NULL : emit_copy(lowerer, integer(graph, TYPE_I32, phase));
    }
}

static Cursor cursor_of(const Lowerer *lowerer, const Pipeline *pipeline, bool produces) {
    return lowerer->cursors[2 * pipeline_number(lowerer, pipeline) + produces];
}

Value *is_issuer(Lowerer *lowerer) {
    return lowerer->role && lowerer->role->threads == 1
               ? boolean(lowerer->graph, true)
               : with_integer(lowerer->graph, OP_EQ, lowerer->thread, 0);
}

static void announce_bytes(Lowerer *lowerer, const Pipeline *pipeline, Value *barrier,
                           int64_t offset) {
    int64_t bytes = 0;
    FOR_EACH (Buffer *const, buffer, pipeline->buffers)
        bytes += swizzle_bytes(&(*buffer)->swizzle) * issuing_blocks(lowerer);
    Value *guard = is_issuer(lowerer);
    if (issuing_blocks(lowerer) > 1)
        guard = with_integer(lowerer->graph, OP_EQ, cluster_rank(lowerer->graph, 2), 0);
    emit_effect_on(lowerer,
                   string_format(lowerer->graph->arena,
                                 "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0$+], %d;",
                                 (int)bytes),
                   barrier, offset, guard);
}

void wait_for_phase(Lowerer *lowerer, Value *barrier, int64_t offset, Value *parity, Value *guard) {
    static const char text[] =
        "~L0:\nmbarrier.try_wait.parity.shared::cta.b64 ~p0, [$0$+], $1;\n@!~p0 bra ~L0;";
    emit_call(lowerer, (Call){effect(text), {barrier, parity}, 2, guard, offset}, PLACE_HERE, NULL);
}

Value *address_in_block(Lowerer *lowerer, Value *address, Value *rank) {
    emit_call(lowerer,
              (Call){giving("mapa.shared::cluster.u32 #0, $0, $1;", 1, TYPE_I32),
                     {address, rank},
                     .count = 2},
              PLACE_ANYWHERE, &address);
    return address;
}

static void advance(Lowerer *lowerer, Cursor cursor, Cursor now, int stages) {
    Graph *graph = lowerer->graph;
    Value *next = with_integer(graph, OP_ADD, now.stage, 1),
          *wraps = with_integer(graph, OP_EQ, next, stages);
    emit_assignment(lowerer, cursor.stage,
                    now.phase ? where(graph, wraps, integer(graph, TYPE_I32, 0), next) : next);
    if (now.phase)
        emit_assignment(lowerer, cursor.phase,
                        where(graph, wraps, with_integer(graph, OP_XOR, now.phase, 1), now.phase));
}

Value *wait_for_stage(Lowerer *lowerer, const Pipeline *pipeline, bool produces, Value *guard) {
    Graph *graph = lowerer->graph;
    Cursor cursor = cursor_of(lowerer, pipeline, produces), now = {0};
    Value *stage = now.stage = emit_copy(lowerer, cursor.stage), *phase;
    if (cursor.phase) {
        phase = now.phase = emit_copy(lowerer, cursor.phase);
    } else {
        phase = with_integer(graph, OP_SHR, stage, log2_of((uint64_t)pipeline->stages));
        phase = with_integer(graph, OP_AND, phase, 1);
        stage = with_integer(graph, OP_AND, stage, pipeline->stages - 1);
    }
    int64_t full;
    Value *barrier = full_barrier(lowerer, pipeline, stage, &full);
    wait_for_phase(lowerer, barrier, produces ? empty_barriers(pipeline) : full, phase, guard);
    advance(lowerer, cursor, now, pipeline->stages);
    return stage;
}

Value *is_issuing_warp(Lowerer *lowerer) {
    Graph *graph = lowerer->graph;
    Value *first = lowerer->first_of_warp;
    if (is_constant(is_issuer(lowerer)))
        return boolean(graph, true);
    first = lowerer->role ? with_integer(graph, OP_AND, first, lowerer->role->threads - 1) : first;
    return with_integer(graph, OP_EQ, first, 0);
}

/* Where other threads stand beside TMA's issuer, its whole warp waits, so as not to diverge. */
void lower_stage_wait(Lowerer *lowerer, Value *wait) {
    bool produces = wait->kind == VALUE_PRODUCER_ACQUIRE;
    bool loads = produces && filler_of(wait->pipeline) == BY_TMA;
    Value *guard = loads ? is_issuing_warp(lowerer) : NULL;
    for (int i = 0; i < wait->count; i++)
        make_here(lowerer, lower_scalar(lowerer, wait->operands[i]));
    Value *stage = wait_for_stage(lowerer, wait->pipeline, produces, guard);
    int64_t full;
    Value *barrier = full_barrier(lowerer, wait->pipeline, stage, &full);
    if (loads)
        announce_bytes(lowerer, wait->pipeline, barrier, full);
    if (!produces && filler_of(wait->pipeline) == BY_GATHERS)
        publish_buffer(lowerer, wait->pipeline->buffers.items[0]);
    define_scalar(lowerer, wait, stage);
}

void lower_skip(Lowerer *lowerer, Value *skip) {
    Graph *graph = lowerer->graph;
    Cursor cursor = cursor_of(lowerer, skip->pipeline, false);
    Value *stage = emit_copy(lowerer, cursor.stage);
    Value *total = binary(graph, OP_ADD, stage, lower_scalar(lowerer, skip->operands[0]));
    if (!cursor.phase) {
        emit_assignment(lowerer, cursor.stage, total);
        return;
    }
    Value *phase = emit_copy(lowerer, cursor.phase);
    Value *rounds =
        with_integer(graph, OP_QUOTIENT, cast(graph, TYPE_U32, total), skip->pipeline->stages);
    rounds = cast(graph, TYPE_I32, rounds);
    emit_assignment(
        lowerer, cursor.stage,
        binary(graph, OP_SUB, total, with_integer(graph, OP_MUL, rounds, skip->pipeline->stages)));
    emit_assignment(lowerer, cursor.phase,
                    binary(graph, OP_XOR, phase, with_integer(graph, OP_AND, rounds, 1)));
}

void lower_commit(Lowerer *lowerer, Value *commit) {
    int64_t offset;
    Value *barrier = full_barrier(lowerer, commit->pipeline,
                                  lower_scalar(lowerer, commit->operands[0]), &offset);
    switch (filler_of(commit->pipeline)) {
    case BY_DOTS: arrive_after_dots(lowerer, barrier, offset, issuing_blocks(lowerer)); break;
    case BY_GATHERS:
        emit_effect_on(lowerer, "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0$+];", barrier,
                       offset, NULL);
        break;
    default:
        finish_loads(lowerer);
        emit_effect(lowerer, "bar.warp.sync -1;");
        emit_effect_on(lowerer, "mbarrier.arrive.shared::cta.b64 _, [$0$+];", barrier, offset,
                       thread_bits_clear(lowerer, (1U << LANE_BITS) - 1));
    }
}

void release_stage(Lowerer *lowerer, const Pipeline *pipeline, Value *remote, Value *stage,
                   Value *guard) {
    emit_effect_on(lowerer,
                   remote ? "mbarrier.arrive.shared::cluster.b64 _, [$0$+];"
                          : "mbarrier.arrive.shared::cta.b64 _, [$0$+];",
                   in_stage(lowerer->graph, remote ? remote : shared_base(lowerer), stage),
                   empty_barriers(pipeline), guard);
}

/* In each warp, lane n tells block n. The other lanes' own loads from the stage must be done. */
void lower_release(Lowerer *lowerer, Value *release) {
    Graph *graph = lowerer->graph;
    const Pipeline *pipeline = release->pipeline;
    int blocks = sharing_blocks(lowerer, pipeline);
    Value *base = shared_base(lowerer), *stage = lower_scalar(lowerer, release->operands[0]);
    if (release->role == ROLE_MMA) {
        arrive_after_dots(lowerer, in_stage(graph, base, stage), empty_barriers(pipeline),
                          blocks * issuing_blocks(lowerer));
        return;
    }
    bool is_loaded = false, is_remote = blocks * issuing_blocks(lowerer) > 1;
    FOR_EACH (Buffer *const, buffer, pipeline->buffers)
        is_loaded |= (*buffer)->is_loaded;
    if (is_loaded) {
        finish_loads(lowerer);
        emit_effect(lowerer, "bar.warp.sync -1;");
    }
    Value *lane = with_integer(graph, OP_AND, lowerer->thread, (1 << LANE_BITS) - 1);
    Value *guard = binary(graph, OP_AND, with_integer(graph, OP_LT, lane, blocks),
                          lower_scalar(lowerer, release->operands[1]));
    Value *remote =
        is_remote ? address_in_block(lowerer, base, with_integer(graph, OP_AND, lane, blocks - 1))
                  : NULL;
    release_stage(lowerer, pipeline, remote, stage, guard);
}
