/* All that is done only to steer ptxas, which allocates the registers and does the final
 * scheduling.
 *
 * None of it changes a result. Users get their driver's ptxas, so each trick says where it was seen
 * to work, and which test would notice if it stopped. */
#include "generator/codegen/lower.h"
#include "generator/codegen/lowerer.h"

/* A loop that no thread enters, and above which ptxas lifts no work. It uses the `finished` values,
 * or ptxas might put those off until after it. ptxas would flatten a plain branch and drop an empty
 * loop. A trap would serve, but can make it overlook the registers that setmaxnreg gave.
 *
 * Checked on ptxas 13.0, by numpy.costs: attention's softmax lies between its two waits. */
static void end_basic_block(Lowerer *lowerer, Value *const *finished, int count) {
    Graph *graph = lowerer->graph;
    Value *never = with_integer(graph, OP_LT, lowerer->first_of_warp, 0);
    Value *branch = open_branch(graph, never), *mixed = integer(graph, TYPE_U32, 0);
    for (int i = 0; i < count; i++) {
        Value *value = is_operation(finished[i], OP_CAST) ? finished[i]->operands[0] : finished[i];
        int bytes = type_bytes(value->type);
        if (bytes >= 4)
            mixed = binary(
                graph, OP_XOR, mixed,
                cast(graph, TYPE_U32, reinterpret(graph, bytes == 4 ? TYPE_U32 : TYPE_U64, value)));
    }
    emit_call(lowerer,
              (Call){effect("~L0:\nnanosleep.u32 $1;\n@$0 bra ~L0;"), {never, mixed}, .count = 2},
              PLACE_HERE, NULL);
    close_control(graph, branch);
}

void lower_sched_barrier(Lowerer *lowerer, Value *op) {
    const Tile *work = lower_value(lowerer, op->operands[0], op->layout);
    for (uint32_t i = 0; i < tile_size(work); i++)
        make_here(lowerer, work->elements[i]);
    end_basic_block(lowerer, NULL, 0);
}

/* ptxas would start all of an epilogue's loads at once, and spill.
 *
 * Checked on ptxas 13.0, by slow.ptxas.gemm. */
void make_now(Lowerer *lowerer, const Tile *tile) {
    enum { MOST_IN_FLIGHT = 32 };
    for (uint32_t i = 0; i < tile_size(tile); i++) {
        if (i && i % MOST_IN_FLIGHT == 0)
            end_basic_block(lowerer, tile->elements + i - MOST_IN_FLIGHT, MOST_IN_FLIGHT);
        make_here(lowerer, tile->elements[i]);
    }
}

/* An instruction keeps its accumulator in registers of one order, and a wide store after the loop
 * may want another. ptxas would then move all of them to and fro in each iteration. Adding -0 gives
 * the store registers of its own.
 *
 * Checked on ptxas 13.0, by library.costs. */
const Tile *detached_from_loop(Lowerer *lowerer, const Value *value, const Tile *tile) {
    if (value->kind != VALUE_FINAL || value->type != TYPE_F32 ||
        value->operands[0]->operands[1]->kind != VALUE_DOT_WAIT)
        return tile;
    Tile *copy = arena_copy(lowerer->graph->arena, tile, sizeof *tile);
    copy->elements = NEW_ARRAY(lowerer->graph->arena, Value *, tile_size(tile));
    for (uint32_t i = 0; i < tile_size(tile); i++)
        copy->elements[i] = pure_instruction(
            lowerer, giving("add.rn.f32 #0, $0, 0f80000000;", 1, TYPE_F32), &tile->elements[i], 1);
    return copy;
}

static bool has_dot_loop(Graph *graph, const Value *op) {
    ValueList inside = pinned_values(graph, op->control->body);
    FOR_EACH (Value *, item, inside) {
        if ((*item)->kind == VALUE_DOT &&
            (op->kind == VALUE_LOOP || (*item)->scope != op->control->body))
            return true;
    }
    return false;
}

static const Value *last_with_dot_loop(Graph *graph, const Region *region) {
    for (int i = region->ops.count - 1; i >= 0; i--) {
        const Value *op = region->ops.items[i];
        if (op_has(op, HAS_REGIONS) && has_dot_loop(graph, op))
            return op;
    }
    return NULL;
}

static bool is_in_loop_over_tiles(const Region *region) {
    for (; region->owner; region = region->parent) {
        FOR_EACH (Value *const, merge, region->owner->control->merges) {
            if (is_loop_body(region) && (*merge)->axes)
                return true;
        }
    }
    return false;
}

/* An epilogue's offsets and masks are often those of an earlier load, or the same for each tile.
 * ptxas would keep them through the main loop, and spill them. It cannot see through a shuffle, by
 * which each thread here takes its own number.
 *
 * Checked on ptxas 13.0, by slow.ptxas.cliffs. */
void renew_indices(Lowerer *lowerer, const Value *op) {
    bool holds_tiles = !lowerer->role || lowerer->role->threads > 1;
    /* The op's own loops are looked at first, or each of many branches would search them all. */
    if (!op_has(op, HAS_REGIONS) || op->kind == VALUE_ROLE || !holds_tiles ||
        op == VEC_LAST(op->scope->ops) || is_in_loop_over_tiles(op->scope) ||
        !has_dot_loop(lowerer->unit->graph, op) ||
        op != last_with_dot_loop(lowerer->unit->graph, op->scope))
        return;
    lowerer->renewed =
        emit_unary(lowerer, "shfl.sync.bfly.b32 #0, $0, 0, 31, -1;", TYPE_I32, lowerer->thread);
    refine_known(lowerer->renewed, lowerer->thread->known);
}

Value *thread_for_indices(const Lowerer *lowerer) {
    return lowerer->renewed ? lowerer->renewed : lowerer->thread;
}

/* ptxas would unroll it four times over, for more registers and little else.
 *
 * Checked on ptxas 13.0, by numpy.costs. */
bool should_keep_rolled(int values) {
    enum { LARGE_LOOP = 100 };
    return values > LARGE_LOOP;
}

/* Left to itself, ptxas may spill a few registers to fit one more block. And it refuses a limit
 * that is too low for one MMA instruction's operands.
 *
 * Checked on ptxas 13.0, by the ptxas.* tests. */
const char *register_directive(Unit *unit) {
    Graph *graph = unit->graph;
    int asked = unit->plan->general ? 0 : unit->schedule->registers, fewest = FEWEST_REGISTERS;
    int most = BLOCK_REGISTERS / unit->entry->threads;
    bool stages_operands = false;
    ValueList ops = pinned_values(graph, graph->body);
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        if (op->kind == VALUE_ROLE && op->control->registers)
            return string_format(graph->arena, ".maxnreg %d\n",
                                 most / REGISTER_STEP * REGISTER_STEP);
        int needed = op->kind == VALUE_DOT ? op->dot->engine->fewest_registers : fewest;
        asked = needed ? asked : 0;
        fewest = needed > fewest ? needed : fewest;
        stages_operands |= op_has(op, GIVES_CONTENTS);
    }
    if (!asked)
        return stages_operands ? ".minnctapersm 1\n" : "";
    unit->outlook.keys_used |= KEY_REGISTERS;
    if (asked < fewest)
        unit_remark(unit, NULL, "engine", "%d registers, not %d: one MMA instruction needs them",
                    fewest, asked);
    asked = asked < fewest ? fewest : asked;
    return string_format(graph->arena, ".maxnreg %d\n", asked < most ? asked : most);
}
