/* Lowers reductions across a cluster.
 *
 * Each has a buffer of an mbarrier and a slot for each block. A block sends its value to its own
 * slot in every block by st.async, which counts the bytes on the mbarrier there. So nothing waits
 * for a fence, and a block that has all its values may leave. */
#include "generator/codegen/lowerer.h"

bool start_cluster_reductions(Lowerer *lowerer) {
    Graph *tiles = lowerer->unit->graph;
    if (!lowerer->unit->pass->cluster_axis)
        return false;
    ValueList ops = pinned_values(tiles, tiles->body);
    FOR_EACH (Value *, op, ops) {
        if ((*op)->kind == VALUE_CLUSTER_REDUCE)
            emit_effect_on(lowerer, "mbarrier.init.shared::cta.b64 [$0$+], 1;",
                           buffer_address(lowerer, (*op)->buffer), 0,
                           with_integer(lowerer->graph, OP_EQ, lowerer->thread, 0));
    }
    return true;
}

static Value *slot_of(Graph *graph, Value *buffer, Value *block, int bytes) {
    Value *offset = with_integer(graph, OP_MUL, block, bytes);
    return binary(graph, OP_ADD, buffer, with_integer(graph, OP_ADD, offset, CLUSTER_SLOTS));
}

/* Each lane then takes one block's value, and a butterfly leaves the same bits everywhere. */
void lower_cluster_reduce(Lowerer *lowerer, Value *op) {
    Graph *graph = lowerer->graph;
    int blocks = lowerer->unit->graph->cluster, bytes = type_bytes(op->type);
    Value *value = lower_scalar(lowerer, op->operands[0]);
    Value *buffer = buffer_address(lowerer, op->buffer);
    Value *other = with_integer(graph, OP_AND, lowerer->thread, blocks - 1);
    unit_has(lowerer->unit, HAS_REMOTE_STORES);
    emit_effect_on(lowerer,
                   string_format(graph->arena,
                                 "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0$+], %d;",
                                 blocks * bytes),
                   buffer, 0, with_integer(graph, OP_EQ, lowerer->thread, 0));
    Value *remote = address_in_block(lowerer, buffer, other);
    const char *text = string_format(
        graph->arena, "st.async.shared::cluster.mbarrier::complete_tx::bytes.b%d [$0], $1, [$2];",
        8 * bytes);
    emit_call(lowerer,
              (Call){effect(text),
                     {slot_of(graph, remote, cluster_rank(graph, blocks), bytes), value, remote},
                     .count = 3,
                     .guard = with_integer(graph, OP_LT, lowerer->thread, blocks)},
              PLACE_HERE, NULL);
    emit_effect_on(
        lowerer,
        "~L0:\nmbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 ~p0, [$0$+], 0;\n"
        "@!~p0 bra ~L0;",
        buffer, 0, NULL);
    emit_shared_loads(lowerer, slot_of(graph, buffer, other, bytes), 0, op->type, 1, &value);
    for (int distance = 1; distance < blocks; distance *= 2)
        value =
            binary(graph, op->reducer->operation, value,
                   emit_shuffle(lowerer, SHUFFLE_XOR, value, integer(graph, TYPE_I32, distance)));
    define_scalar(lowerer, op, value);
}

void lower_cluster_barrier(Lowerer *lowerer, Value *op) {
    (void)op;
    finish_loads(lowerer);
    emit_effect(lowerer, "barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;");
}
