/* Lowers work stealing, by cluster launch control.
 *
 * The launch has a cluster for each point of the grid. As a running one starts a point, its first
 * producer asks the device to cancel one that is still waiting. The answer goes to every block of
 * the cluster through a pipeline, whose readers are all the warps that loop over the grid. They
 * release a stage at the first block. */
#include "generator/codegen/lowerer.h"

enum { ANSWER_BYTES = 16 };

static int count_blocks(const Lowerer *lowerer) {
    return lowerer->unit->graph->cluster ? lowerer->unit->graph->cluster : 1;
}

int count_tile_readers(const Lowerer *lowerer) {
    const Graph *tiles = lowerer->unit->graph;
    int issuers = tiles->issuer == ISSUER_OF_PAIR   ? 1
                  : tiles->issuer == ISSUER_IN_ROLE ? count_blocks(lowerer)
                                                    : 0;
    int producers = tiles->gathers ? 1 << (WARPGROUP_BITS - LANE_BITS) : 1;
    return ((1 << (tiles->thread_bits - LANE_BITS)) + producers) * count_blocks(lowerer) + issuers;
}

/* The answers follow the mbarriers. */
static Value *answer_address(Lowerer *lowerer, const Pipeline *pipeline, Value *stage) {
    Graph *graph = lowerer->graph;
    Value *slot = with_integer(graph, OP_MUL, with_integer(graph, OP_ADD, stage, pipeline->stages),
                               ANSWER_BYTES);
    return binary(graph, OP_ADD, buffer_address(lowerer, pipeline->barriers), slot);
}

void lower_tile_request(Lowerer *lowerer, Value *request) {
    Graph *graph = lowerer->graph;
    int blocks = count_blocks(lowerer);
    Value *is_first = blocks > 1 ? with_integer(graph, OP_EQ, cluster_rank(graph, blocks), 0)
                                 : boolean(graph, true);
    Value *stage = wait_for_stage(lowerer, request->pipeline, true,
                                  binary(graph, OP_AND, is_first, is_issuing_warp(lowerer)));
    is_first = binary(graph, OP_AND, is_first, is_issuer(lowerer));
    int64_t offset;
    Value *barrier = full_barrier(lowerer, request->pipeline, stage, &offset);
    emit_effect_on(lowerer, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0$+], 16;", barrier,
                   offset, is_issuer(lowerer));
    const char *text = string_format(graph->arena,
                                     "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::"
                                     "complete_tx::bytes%s.b128 [$1], [$0$+];",
                                     blocks > 1 ? ".multicast::cluster::all" : "");
    emit_call(lowerer,
              (Call){effect(text),
                     {barrier, answer_address(lowerer, request->pipeline, stage)},
                     2,
                     is_first,
                     offset},
              PLACE_HERE, NULL);
}

/* The result starts as the block before it, which lets the timing model follow the loop. */
void lower_next_tile(Lowerer *lowerer, Value *next) {
    static const char query[] =
        "mov.b32 #0, $1;\n{\n.reg .b128 answer;\nld.shared.b128 answer, [$0];\n"
        "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 ~p0, answer;\n"
        "@~p0 clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 #0, answer;\n}\n"
        "selp.b32 #0, #0, -1, ~p0;";
    Graph *graph = lowerer->graph;
    const Pipeline *pipeline = next->pipeline;
    Value *stage = wait_for_stage(lowerer, pipeline, false, NULL), *block = NULL;
    emit_call(
        lowerer,
        (Call){giving(query, 1, TYPE_I32),
               {answer_address(lowerer, pipeline, stage), lower_scalar(lowerer, next->operands[0])},
               .count = 2},
        PLACE_HERE, &block);
    emit_effect(lowerer, "fence.proxy.async.shared::cta;");
    Value *guard = NULL, *base = shared_base(lowerer);
    if (lowerer->role->threads > 1) {
        emit_effect(lowerer, "bar.warp.sync -1;");
        guard = thread_bits_clear(lowerer, (1U << LANE_BITS) - 1);
        block = emit_unary(lowerer, FIRST_OF_WARP, TYPE_I32, block);
    }
    bool is_remote = count_blocks(lowerer) > 1;
    release_stage(lowerer, pipeline,
                  is_remote ? address_in_block(lowerer, base, integer(graph, TYPE_I32, 0)) : NULL,
                  stage, guard);
    define_scalar(lowerer, next, block);
}
