/* Lowers warp roles, and the barriers among their threads.
 *
 * Barrier 0 is the whole block's. Each group of a role that holds tiles has one of its own, and
 * each of two warpgroups that take an order has one at which it waits for the other. The rest are
 * for single warpgroups. */
#include "generator/codegen/lowerer.h"

enum { FIRST_GROUP_BARRIER = 1, FIRST_ORDER_BARRIER = 3, FIRST_WARPGROUP_BARRIER = 5 };

static int first_thread(const Value *role) {
    const Value *outer = role->scope->owner;
    return outer ? outer->control->end_thread : 0;
}

static void set_registers(Lowerer *lowerer, int count) {
    int initial = BLOCK_REGISTERS / lowerer->unit->entry->threads;
    if (count)
        emit_effect(lowerer,
                    string_format(lowerer->graph->arena, "setmaxnreg.%s.sync.aligned.u32 %d;",
                                  count > initial ? "inc" : "dec", count));
}

void start_role(Lowerer *lowerer) {
    start_cursors(lowerer);
    if (lowerer->unit->graph->tensor_control)
        find_tensor_memory(lowerer);
}

/* ptxas knows that only one thread passes an election, and so keeps its values in uniform
 * registers. */
Value *open_election(Lowerer *lowerer, Value *is_warp) {
    open_branch(lowerer->graph, is_warp);
    Value *elected = emit_unary(lowerer, "elect.sync _|#0, -1;", TYPE_BOOL, NULL);
    Value *branch = open_branch(lowerer->graph, elected);
    branch->control->divergent = true;
    return branch;
}

void close_election(Lowerer *lowerer, Value *branch) {
    close_control(lowerer->graph, branch);
    close_control(lowerer->graph, branch->scope->owner);
}

static void lower_threads(Lowerer *lowerer, const Value *role) {
    Graph *graph = lowerer->graph;
    const Control *control = role->control;
    Value *thread = lowerer->thread, *group = lowerer->group, *branch = NULL;
    int first = first_thread(role), all = control->end_thread - first;
    if (control->threads == 1) {
        branch = open_election(lowerer, with_integer(graph, OP_EQ, lowerer->first_of_warp, first));
    } else if (all == control->threads && !first) {
        lowerer->thread = special(graph, "%tid.x", all - 1);
    } else {
        Value *own = with_integer(graph, OP_SUB, lowerer->first_of_warp, first);
        lowerer->thread = with_integer(graph, OP_AND, thread, control->threads - 1);
        lowerer->group =
            with_integer(graph, OP_AND, with_integer(graph, OP_DIV, own, control->threads),
                         all / control->threads - 1);
    }
    lowerer->role = control;
    start_role(lowerer);
    lower_region(lowerer, control->body);
    finish_loads(lowerer);
    lowerer->role = NULL, lowerer->thread = thread, lowerer->group = group;
    if (branch)
        close_election(lowerer, branch);
}

/* Registers change hands for whole warpgroups, so a role that ends within one does it for those
 * that follow too. */
void lower_role(Lowerer *lowerer, Value *role) {
    Graph *graph = lowerer->graph;
    const Control *control = role->control;
    bool ends_within = control->end_thread % (1 << WARPGROUP_BITS) != 0;
    set_registers(lowerer, ends_within ? control->registers : 0);
    Value *branch = control->otherwise->ops.count
                        ? open_branch(graph, with_integer(graph, OP_LT, lowerer->first_of_warp,
                                                          control->end_thread))
                        : NULL;
    set_registers(lowerer, ends_within ? 0 : control->registers);
    lower_threads(lowerer, role);
    if (!branch)
        return;
    open_otherwise(graph, branch);
    lower_region(lowerer, control->otherwise);
    close_control(graph, branch);
}

Value *warpgroup_number(Lowerer *lowerer) {
    Graph *graph = lowerer->graph;
    const Graph *tiles = lowerer->unit->graph;
    int count = 1 << (tiles->thread_bits + tiles->alternating - WARPGROUP_BITS);
    return with_integer(graph, OP_AND,
                        with_integer(graph, OP_SHR, lowerer->first_of_warp, WARPGROUP_BITS),
                        count - 1);
}

void lower_warpgroup(Lowerer *lowerer, Value *warpgroup) {
    define_scalar(lowerer, warpgroup, warpgroup_number(lowerer));
}

static void emit_named_barrier(Lowerer *lowerer, const char *kind, Value *number, int threads,
                               Value *guard) {
    Arena *arena = lowerer->graph->arena;
    bool known = is_constant(number);
    const char *name = known ? string_format(arena, "%d", (int)number->constant.integer) : "$0";
    emit_effect_on(lowerer, string_format(arena, "bar.%s %s, %d;", kind, name, threads),
                   known ? NULL : number, 0, guard);
}

void lower_order(Lowerer *lowerer, Value *op) {
    Graph *graph = lowerer->graph;
    bool arrives = op->kind == VALUE_ORDER_ARRIVE;
    finish_loads(lowerer);
    Value *whose = with_integer(graph, OP_XOR, warpgroup_number(lowerer), arrives);
    emit_named_barrier(lowerer, arrives ? "arrive" : "sync",
                       with_integer(graph, OP_ADD, whose, FIRST_ORDER_BARRIER), 2 << WARPGROUP_BITS,
                       lower_scalar(lowerer, op->operands[0]));
}

void emit_warpgroup_barrier(Lowerer *lowerer) {
    finish_loads(lowerer);
    emit_named_barrier(
        lowerer, "sync",
        with_integer(lowerer->graph, OP_ADD, warpgroup_number(lowerer), FIRST_WARPGROUP_BARRIER),
        1 << WARPGROUP_BITS, NULL);
}

void emit_barrier(Lowerer *lowerer) {
    finish_loads(lowerer);
    if (lowerer->role)
        emit_named_barrier(
            lowerer, "sync",
            with_integer(lowerer->graph, OP_ADD, lowerer->group, FIRST_GROUP_BARRIER),
            lowerer->role->threads, NULL);
    else
        emit_effect(lowerer, "bar.sync 0;");
}
