/* Expands schedules into ops.
 *
 * A pipelined loop becomes
 *
 *     prologue      the copies of the first iterations, masked where the loop is shorter
 *     peeled        kernel iteration 0, if the loop has ops of stage 1
 *     steady state  a loop of whole kernel iterations
 *     epilogue      stage 1 of the last iteration
 *
 * Waits and releases of stage 1 need no peeling, as they are harmless or predicated at first. What
 * a task of stage 1 needs from stage 0 is carried round the loop. A loop with a filter finds the
 * iterations that will run by searching, and carries their counters. */
#include "generator/engines/engines.h"
#include "generator/transforms/passes.h"
#include "generator/transforms/schedule/iterations.h"
#include "generator/transforms/schedule/schedule.h"

typedef enum Phase { PEELED, STEADY, EPILOGUE } Phase;

/* What one kernel iteration hands to the next. Those that the loop has no need of are NULL. */
typedef struct State {
    Value **merges;
    Value *operands[2]; /* of the dot of stage 1: its accumulator, and its first factor */
    Value *stages[3];   /* t, t - 1 and t - 2, modulo the multi-buffers' stages */
    Value **held;       /* for each task, the stage that it is to release */
    Value *previous;    /* with a filter: the last counter to have run */
    ValueList fetched;  /* and those that are being fetched, from the next to run */
} State;

typedef struct Expander {
    Unit *unit;
    Graph *graph;
    Iteration outside; /* for the regions that are not pipelined, whose ops stay where they are */
    ValueMap tasks;    /* of those regions: a Tasks for each op */
    ValueMap stages;   /* the stage that each batch was last given, by its first store */
    ValueMap issued;   /* for each asynchronous dot, how many had been issued with it */
    int dots;

    /* Of the loop at hand. */
    const Control *loop;
    RegionSchedule schedule;
    Value *late; /* the dot of stage 1, or NULL */
    State state;
} Expander;

/* ---- Tasks ---- */

static void note_dot(Expander *expander, const Value *op) {
    if (op && op->kind == VALUE_DOT && op->dot->asynchronous) {
        expander->dots++;
        value_map_set(&expander->issued, op,
                      arena_copy(expander->graph->arena, &expander->dots, sizeof(int)));
    }
}

static void await_dot(Expander *expander, const Value *dot, Iteration *iteration) {
    Value *pending = value_map_get(&iteration->values, dot);
    pending = pending ? pending : (Value *)dot;
    int later = expander->dots - *(int *)value_map_get(&expander->issued, pending);
    Value *wait = pinned_value(
        expander->graph, (Value){VALUE_DOT_WAIT, dot->type, .axes = dot->axes, .dot = dot->dot,
                                 .constant.integer = later, .layout = dot->layout,
                                 .location = dot->location, OPERANDS(pending)});
    value_map_set(&iteration->values, dot, wait);
}

/* `stage` and `pending` are for an engine without mbarriers. */
static void run_batch_task(Expander *expander, const Task *task, Iteration *iteration, Value *stage,
                           int pending) {
    Batch *batch = task->batch;
    const Value *key = batch->stores.items[0];
    ValueList *ops = &expander->graph->current->ops;
    int first = ops->count;
    expander->graph->location = key->location;
    if (task->action == START_BATCH)
        batch->engine->start(expander->unit, batch, iteration, stage);
    else if (task->action == AWAIT_BATCH)
        value_map_set(&expander->stages, key,
                      batch->engine->await(expander->unit, batch, iteration, stage, pending));
    else
        batch->engine->release(expander->unit, batch, value_map_get(&expander->stages, key));
    for (int i = first; i < ops->count; i++)
        ops->items[i]->role = (uint8_t)task->role;
}

/* ---- Kernel iterations ---- */

static bool is_grouped(const Task *task, Action action) {
    return task->action == action && task->batch->pipeline->stages > 1 &&
           !task->batch->engine->has_mbarriers;
}

/* The groups of copies that are started after a batch's, and before it is waited for. */
static int later_groups(const Expander *expander, const Task *wait) {
    int all = 0, before_start = 0, before_wait = 0;
    FOR_EACH (const Task, task, expander->schedule.tasks) {
        if (!is_grouped(task, START_BATCH))
            continue;
        before_start = task->batch == wait->batch ? all : before_start;
        before_wait += task < wait;
        all++;
    }
    return expander->schedule.ahead * all - 1 - before_start + before_wait;
}

/* The iterations that one kernel iteration works on. */
typedef struct Overlap {
    Phase phase;
    Iteration now, behind;
    Value *counter;
    Value *newest, *newer; /* the counters `ahead` iterations on, and one fewer */
} Overlap;

static void run_on_batch(Expander *expander, const Task *task, Overlap *overlap) {
    Graph *graph = expander->graph;
    const RegionSchedule *schedule = &expander->schedule;
    State *state = &expander->state;
    Iteration ahead, *iteration = task->stage > 0 ? &overlap->behind : &overlap->now;
    Value *stage = integer(graph, TYPE_I32, 0);
    int pending = 0;
    if (task->stage < 0) {
        ahead = iteration_ahead(graph, expander->loop, task->batch->stores,
                                task->stage == -schedule->ahead ? overlap->newest : overlap->newer);
        iteration = &ahead;
    }
    if (is_grouped(task, START_BATCH))
        stage = state->stages[schedule->stages - schedule->ahead];
    if (is_grouped(task, AWAIT_BATCH)) {
        stage = state->stages[0];
        pending = overlap->phase == EPILOGUE ? 0 : later_groups(expander, task);
    }
    Value *key = task->batch->stores.items[0], **held = &state->held[task - schedule->tasks.items];
    Value *current = value_map_get(&expander->stages, key);
    if (*held)
        value_map_set(&expander->stages, key, *held);
    run_batch_task(expander, task, iteration, stage, pending);
    *held = *held ? current : NULL;
}

/* The late dot's operand, short of the rounding that packs it into the registers in use. */
static void finish_operand(Graph *graph, const Value *dot, Iteration *now) {
    Value *operand = dot->operands[1];
    operand = substitute(graph, is_operation(operand, OP_CAST) ? operand->operands[0] : operand,
                         &now->values);
    pinned_value(graph, (Value){VALUE_SCHED_BARRIER, operand->type, .axes = operand->axes,
                                .layout = &dot->dot->a, OPERANDS(operand)});
}

static void run_task(Expander *expander, const Task *task, Overlap *overlap) {
    Graph *graph = expander->graph;
    Iteration *iteration = task->stage > 0 ? &overlap->behind : &overlap->now;
    switch (task->action) {
    case RUN: note_dot(expander, clone_op(graph, task->op, &iteration->values, NULL)); break;
    case AWAIT_DOT:
        /* One wait serves all the dots that were left in flight. */
        if (overlap->phase != STEADY || task == &VEC_LAST(expander->schedule.tasks) ||
            task[1].action != AWAIT_DOT)
            await_dot(expander, task->op, iteration);
        break;
    case FINISH_OPERAND: finish_operand(graph, task->op, &overlap->now); break;
    case WAIT_FOR_ORDER:
    case PASS_ORDER:
        pinned_value(graph,
                     (Value){task->action == PASS_ORDER ? VALUE_ORDER_ARRIVE : VALUE_ORDER_WAIT,
                             OPERANDS(boolean(graph, true))});
        break;
    default: run_on_batch(expander, task, overlap);
    }
}

static bool belongs_to(const Task *task, Phase phase) {
    bool starts_ahead = task->action == START_BATCH && task->stage < 1;
    if (task->action == FINISH_OPERAND || task->action == WAIT_FOR_ORDER ||
        task->action == PASS_ORDER)
        return phase == STEADY;
    return phase == STEADY || (phase == EPILOGUE) == (task->stage > 0 && !starts_ahead);
}

/* Maps what the loop carries into the iterations that overlap. The iteration behind the steady
 * state's is never the last, so its tile is whole. */
static void open_overlap(Expander *expander, Overlap *overlap, Value *behind) {
    Graph *graph = expander->graph;
    const Control *loop = expander->loop;
    const State *state = &expander->state;
    overlap->now = iteration_at(graph, loop, overlap->counter);
    overlap->behind = iteration_at(graph, loop, behind);
    if (overlap->phase == STEADY && expander->late) {
        Value *rest = binary(graph, OP_SUB, loop_end(loop), behind);
        value_map_set(&overlap->behind.values, binary(graph, OP_SUB, loop_end(loop), loop->counter),
                      with_integer(graph, OP_MAX, rest, loop_step(loop)));
    }
    for (int i = 0; i < loop->merges.count; i++) {
        const Value *merge = loop->merges.items[i];
        value_map_set(&overlap->now.values, merge, state->merges[i]);
        if (!state->merges[i] || merge->operands[1]->kind != VALUE_DOT)
            continue;
        value_map_set(&overlap->behind.values, merge->operands[1], state->merges[i]);
        value_map_set(&expander->issued, state->merges[i],
                      arena_copy(graph->arena, &expander->dots, sizeof(int)));
    }
    for (int i = 0; i < COUNT_OF(state->operands) && state->operands[i]; i++)
        value_map_set(&overlap->behind.values, expander->late->operands[i], state->operands[i]);
}

/* Works out the state for the next kernel iteration. */
static void close_overlap(Expander *expander, Overlap *overlap) {
    Graph *graph = expander->graph;
    const ValueList *merges = &expander->loop->merges;
    State *state = &expander->state;
    for (int i = 0; overlap->phase == STEADY && i < merges->count; i++) {
        if (merges->items[i]->operands[1] == expander->late)
            value_map_set(&overlap->now.values, merges->items[i],
                          value_map_get(&overlap->behind.values, expander->late));
    }
    for (int i = 0; i < merges->count; i++) {
        Value *next = merges->items[i]->operands[1];
        state->merges[i] =
            next == expander->late ? NULL : substitute(graph, next, &overlap->now.values);
    }
    for (int i = 0; expander->late && i < COUNT_OF(state->operands); i++)
        state->operands[i] = substitute(graph, expander->late->operands[i], &overlap->now.values);
    for (int i = COUNT_OF(state->stages) - 1; i > 0; i--)
        state->stages[i] = state->stages[i] ? state->stages[i - 1] : NULL;
    if (state->stages[0]) {
        Value *next = with_integer(graph, OP_ADD, state->stages[0], 1);
        state->stages[0] = where(graph, with_integer(graph, OP_EQ, next, expander->schedule.stages),
                                 integer(graph, TYPE_I32, 0), next);
    }
    if (filter_of(expander->loop)) {
        state->previous = expander->late ? cast(graph, TYPE_I32, overlap->counter) : NULL;
        for (int i = 0; i < state->fetched.count; i++)
            state->fetched.items[i] = i + 1 < state->fetched.count
                                          ? state->fetched.items[i + 1]
                                          : cast(graph, TYPE_I32, overlap->newest);
    }
}

static Overlap run_kernel_iteration(Expander *expander, Phase phase, Value *counter,
                                    Value *behind) {
    Graph *graph = expander->graph;
    int ahead = expander->schedule.ahead;
    Overlap overlap = {phase, .counter = counter};
    if (phase != EPILOGUE && ahead) {
        overlap.newer =
            expander->state.fetched.count
                ? carried_counter(graph, expander->loop, VEC_LAST(expander->state.fetched))
                : with_integer(graph, OP_ADD, counter, (ahead - 1) * loop_step(expander->loop));
        overlap.newest = next_iteration(graph, expander->loop, overlap.newer);
    }
    open_overlap(expander, &overlap, behind);
    FOR_EACH (const Task, task, expander->schedule.tasks) {
        if (belongs_to(task, phase))
            run_task(expander, task, &overlap);
    }
    if (phase != EPILOGUE)
        close_overlap(expander, &overlap);
    return overlap;
}

/* ---- The parts of a loop ---- */

typedef struct Variable {
    Value **value, *carried;
} Variable;

typedef VEC(Variable) Variables;

/* `like` gives a tile's axes, and the range of a scalar. */
static void add_variable(Graph *graph, Variables *variables, Value **value, const Value *like,
                         const Layout *layout) {
    if (!*value)
        return;
    *value = add_carried(graph, graph->current->owner, *value, like ? like->axes : 0);
    (*value)->layout = layout;
    (*value)->reducer = like && like->kind == VALUE_CARRIED ? like->reducer : NULL;
    VEC_PUSH(graph->arena, variables, (Variable){value, *value});
}

static Variables carry_state(Expander *expander) {
    Graph *graph = expander->graph;
    State *state = &expander->state;
    Variables variables = {0};
    for (int i = 0; i < expander->loop->merges.count; i++) {
        const Value *merge = expander->loop->merges.items[i];
        add_variable(graph, &variables, &state->merges[i], merge, merge->layout);
    }
    for (int i = 0; expander->late && i < COUNT_OF(state->operands); i++)
        add_variable(graph, &variables, &state->operands[i],
                     i ? expander->late->operands[i] : expander->late,
                     operand_layout(expander->late, i));
    for (int i = 0; i < COUNT_OF(state->stages) && state->stages[i]; i++) {
        add_variable(graph, &variables, &state->stages[i], NULL, NULL);
        refine_known(state->stages[i], (Known){0, expander->schedule.stages - 1, UINT64_MAX});
    }
    for (int i = 0; i < expander->schedule.tasks.count; i++)
        add_variable(graph, &variables, &state->held[i], NULL, NULL);
    add_variable(graph, &variables, &state->previous, NULL, NULL);
    FOR_EACH (Value *, counter, state->fetched)
        add_variable(graph, &variables, counter, NULL, NULL);
    return variables;
}

static void make_steady_state(Expander *expander, Value *low, bool is_known_to_run) {
    Graph *graph = expander->graph;
    const Control *old = expander->loop;
    Value *loop =
        open_loop(graph, old->name, low, loop_end(expander->loop), loop_step(expander->loop));
    Value *counter = loop->control->counter, *filter = filter_of(old);
    counter->known = old->counter->known; /* as in clone_loop */
    loop->control->never_skipped = is_known_to_run;
    Variables variables = carry_state(expander);
    if (expander->state.fetched.count) /* the search has been made already */
        filter =
            binary(graph, OP_EQ, cast(graph, TYPE_I32, counter), expander->state.fetched.items[0]);
    if (filter) {
        Iteration iteration = iteration_at(graph, expander->loop, counter);
        pinned_value(graph,
                     (Value){VALUE_FILTER, OPERANDS(substitute(graph, filter, &iteration.values))});
    }
    run_kernel_iteration(expander, STEADY, counter,
                         expander->state.previous
                             ? carried_counter(graph, expander->loop, expander->state.previous)
                             : with_integer(graph, OP_SUB, counter, loop_step(expander->loop)));
    FOR_EACH (Variable, variable, variables) {
        *variable->value = carry(graph, variable->carried, *variable->value);
        (*variable->value)->layout = variable->carried->layout;
    }
    close_control(graph, loop);
}

static void make_epilogue(Expander *expander) {
    Graph *graph = expander->graph;
    const Control *loop = expander->loop;
    State *state = &expander->state;
    Value *low = loop->counter->operands[0], *high = loop_end(loop);
    Value *length = with_integer(graph, OP_SUB, binary(graph, OP_SUB, high, low), 1);
    Value *last = state->previous ? carried_counter(graph, loop, state->previous)
                                  : binary(graph, OP_ADD, low,
                                           with_integer(graph, OP_AND, length, -loop_step(loop)));
    for (int i = 0; i < expander->schedule.tasks.count && !filter_of(loop); i++) {
        if (state->held[i])
            refine_known(state->held[i], (Known){0, INT32_MAX, UINT64_MAX});
    }
    last = position(graph, last, low, high);
    Overlap overlap = run_kernel_iteration(expander, EPILOGUE, last, last);
    for (int i = 0; i < loop->merges.count; i++) {
        Value *next = loop->merges.items[i]->operands[1];
        if (next->kind == VALUE_DOT)
            state->merges[i] = value_map_get(&overlap.behind.values, next);
    }
}

/* Starts the copies of the first iterations, from `first`. */
static void make_prologue(Expander *expander, Value *first) {
    Graph *graph = expander->graph;
    const RegionSchedule *schedule = &expander->schedule;
    Value *newest = first, *newer = NULL;
    for (int t = 0; t < schedule->ahead; t++) {
        if (t) {
            newer = newest;
            newest = next_iteration(graph, expander->loop, newest);
        }
        FOR_EACH (const Task, task, schedule->tasks) {
            Value *counter = task->stage == -schedule->ahead ? newest : newer;
            if (task->action != START_BATCH || task->role == ROLE_PRODUCER || !counter ||
                task->batch->pipeline->stages == 1)
                continue;
            Iteration iteration =
                iteration_ahead(graph, expander->loop, task->batch->stores, counter);
            run_batch_task(expander, task, &iteration, integer(graph, TYPE_I32, t), 0);
        }
        Value *fetched = filter_of(expander->loop) ? cast(graph, TYPE_I32, newest) : NULL;
        if (fetched)
            VEC_PUSH(graph->arena, &expander->state.fetched, fetched);
    }
}

/* The wait for all of the loop's groups of copies, or NULL if it has none. If it `takes_over`, what
 * was copied just before the loop needs no wait of its own, since the loop's cover that too. */
static Value *make_drain(Expander *expander, bool takes_over) {
    Graph *graph = expander->graph;
    Pipeline *all = NULL;
    FOR_EACH (const Task, task, expander->schedule.tasks) {
        if (!is_grouped(task, AWAIT_BATCH))
            continue;
        BufferList *buffers = &task->batch->pipeline->buffers;
        const Value *earlier = takes_over ? take_last_wait(graph) : NULL;
        for (int i = 0; earlier && i < earlier->pipeline->buffers.count; i++)
            VEC_PUSH(graph->arena, buffers, earlier->pipeline->buffers.items[i]);
        all = all ? all : NEW(graph->arena, Pipeline);
        FOR_EACH (Buffer *, buffer, *buffers)
            VEC_PUSH(graph->arena, &all->buffers, *buffer);
    }
    return all ? detached_value(graph, (Value){VALUE_ASYNC_WAIT, .pipeline = all}) : NULL;
}

/* Gives whether any task has stage 1. */
static bool start_state(Expander *expander) {
    Graph *graph = expander->graph;
    const RegionSchedule *schedule = &expander->schedule;
    const ValueList *merges = &expander->loop->merges;
    State *state = &expander->state;
    bool skewed = false;
    *state = (State){NEW_ARRAY(graph->arena, Value *, merges->count),
                     .held = NEW_ARRAY(graph->arena, Value *, schedule->tasks.count)};
    expander->late = NULL;
    for (int i = 0; i < merges->count; i++)
        state->merges[i] = merges->items[i]->operands[0];
    FOR_EACH (const Task, task, schedule->tasks) {
        skewed |= task->stage > 0;
        if (task->stage > 0 && task->action == RUN && task->op->kind == VALUE_DOT)
            expander->late = task->op;
    }
    FOR_EACH (const Task, task, schedule->tasks) {
        if (task->stage > 0 && task->action == RELEASE_BATCH && !expander->late)
            state->held[task - schedule->tasks.items] = integer(graph, TYPE_I32, -1);
        for (int i = 0; is_grouped(task, START_BATCH) && i <= schedule->stages - schedule->ahead;
             i++)
            state->stages[i] = integer(graph, TYPE_I32, (schedule->stages - i) % schedule->stages);
    }
    return skewed;
}

static void expand_loop(Expander *expander, const Value *op) {
    Graph *graph = expander->graph;
    const Control *loop = expander->loop = op->control;
    expander->schedule = schedule_region(expander->unit, loop->body);
    bool skewed = start_state(expander);
    Value *low = loop->counter->operands[0];
    if (expander->schedule.ahead || expander->late)
        low = find_iteration(graph, loop, low);
    /* ptxas runs wgmma one at a time if a path that skips the loop joins before the last wait. */
    Value *branch = skewed ? open_branch(graph, binary(graph, OP_LT, low, loop_end(loop))) : NULL;
    Value *drain = make_drain(expander, !skewed);
    make_prologue(expander, low);
    if (expander->late) {
        run_kernel_iteration(expander, PEELED, low, low);
        low = with_integer(graph, OP_ADD, low, loop_step(loop));
    }
    graph->location = op->location;
    make_steady_state(expander, low, skewed && !expander->late);
    if (drain)
        append_op(graph, graph->current, drain);
    if (skewed) {
        make_epilogue(expander);
        close_control(graph, branch);
    }
    for (int i = 0; i < loop->merges.count; i++) {
        const Value *merge = loop->merges.items[i];
        Value *result = expander->state.merges[i];
        if (branch) {
            result = add_join(graph, branch, result, merge->operands[0]);
            result->layout = merge->layout;
        }
        if (final_of(merge))
            value_map_set(&expander->outside.values, final_of(merge), result);
    }
}

/* ---- The pass ---- */

/* Notes, for each op of the regions that are not pipelined, the tasks that are to stand for it. */
static void schedule_in_place(Expander *expander, const Region *region) {
    Arena *arena = expander->graph->arena;
    Tasks tasks = is_pipelined(region) ? (Tasks){0} : schedule_region(expander->unit, region).tasks;
    FOR_EACH (Value *const, op, region->ops) {
        if (tasks.count && (*op)->kind != VALUE_FILTER)
            value_map_set(&expander->tasks, *op, NEW(arena, Tasks));
        if (op_has(*op, HAS_REGIONS))
            schedule_in_place(expander, (*op)->control->body);
        if (op_has(*op, HAS_REGIONS) && (*op)->control->otherwise)
            schedule_in_place(expander, (*op)->control->otherwise);
    }
    FOR_EACH (Task, task, tasks) {
        Tasks *own = value_map_get(&expander->tasks, task->op);
        VEC_PUSH(arena, own, *task);
    }
}

static void run_op(Expander *expander, Value *op) {
    if (op->kind == VALUE_LOOP && is_pipelined(op->control->body)) {
        expand_loop(expander, op);
    } else {
        append_op(expander->graph, expander->graph->current, op);
        note_dot(expander, op);
    }
}

static void expand_op(void *context, Value *op) {
    Expander *expander = context;
    const Tasks *tasks = value_map_get(&expander->tasks, op);
    if (!tasks) {
        run_op(expander, op);
        return;
    }
    FOR_EACH (const Task, task, *tasks) {
        if (task->action == RUN)
            run_op(expander, op);
        else if (task->action == AWAIT_DOT)
            await_dot(expander, op, &expander->outside);
        else
            run_batch_task(expander, task, &expander->outside,
                           integer(expander->graph, TYPE_I32, 0), 0);
    }
}

void pipeline_loops(Unit *unit) {
    Graph *graph = unit->graph;
    ValueMap empty = {.arena = graph->arena};
    Expander expander = {unit, graph, {empty, boolean(graph, true)}, empty, empty, .issued = empty};
    ValueList ops = pinned_values(graph, graph->body);
    bool stages_operands = false;
    FOR_EACH (Value *, op, ops)
        stages_operands |= (*op)->kind == VALUE_SHARED_STORE;
    if (stages_operands) {
        schedule_in_place(&expander, graph->body);
        map_graph(&(Mapper){graph, &expander.outside.values, .op = expand_op, &expander});
    }
    graph->has_subscripts = false;
}
