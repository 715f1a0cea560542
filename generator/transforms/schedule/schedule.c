/* Orders a region's work, and gives each task its stage and its role. */
#include "generator/transforms/schedule/schedule.h"

#include "generator/analysis/dependence.h"
#include "generator/transforms/schedule/skew.h"

typedef struct Scheduler {
    Unit *unit;
    Graph *graph;
    const Region *region;
    RegionSchedule schedule;
    Uses uses;
    Skew skew;
    ValueList ops;    /* in their new order */
    ValueMap batches; /* of each asynchronous store */
    VEC(Batch *) all;
} Scheduler;

static bool is_copy(const Value *op) {
    return op->kind == VALUE_SHARED_STORE && op->buffer->copy->asynchronous;
}

static int stage_of(const Scheduler *scheduler, const Value *op) {
    return op == scheduler->skew.late || list_find(scheduler->skew.feeders, op) >= 0;
}

bool is_pipelined(const Region *region) {
    FOR_EACH (Value *const, op, region->ops) {
        if ((*op)->kind == VALUE_SHARED_STORE && (*op)->buffer->stages > 1)
            return true;
    }
    return false;
}

/* ---- The order of the ops ---- */

/* The late dot's feeders go just before the early dot, and it goes just after. */
static void order_ops(Scheduler *scheduler) {
    Arena *arena = scheduler->graph->arena;
    const Skew *skew = &scheduler->skew;
    FOR_EACH (Value *const, op, scheduler->region->ops) {
        for (int i = 0; *op == skew->early && i < skew->feeders.count; i++)
            VEC_PUSH(arena, &scheduler->ops, skew->feeders.items[i]);
        if (!stage_of(scheduler, *op) && (*op)->kind != VALUE_FILTER)
            VEC_PUSH(arena, &scheduler->ops, *op);
        if (*op == skew->early)
            VEC_PUSH(arena, &scheduler->ops, skew->late);
    }
}

/* ---- Batches ---- */

/* Whether the next dot, for which a store is presumably made, must wait for an earlier one. */
static bool is_for_second_dot(const Scheduler *scheduler, const Value *store) {
    const ValueList *ops = &scheduler->region->ops;
    for (int i = list_find(*ops, store); i < ops->count; i++) {
        if (ops->items[i]->kind == VALUE_DOT)
            return depends_on_dot(scheduler->graph, ops->items[i]);
    }
    return false;
}

/* cp.async's copies that run ahead are one batch for each stage, so that one barrier serves them.
 * TMA's are apart if they are needed apart, so that each is released as soon as it can be. Copies
 * that do not run ahead share a wait only with their neighbours. */
static bool can_join(const Scheduler *scheduler, const Batch *batch, const Value *store,
                     const Value *previous) {
    const Value *first = batch->stores.items[0];
    if (batch->engine != store->buffer->copy || batch->pipeline->stages != store->buffer->stages ||
        stage_of(scheduler, first) != stage_of(scheduler, store))
        return false;
    if (store->buffer->stages == 1)
        return !batch->engine->has_mbarriers && VEC_LAST(batch->stores) == previous;
    return !batch->engine->has_mbarriers ||
           is_for_second_dot(scheduler, first) == is_for_second_dot(scheduler, store);
}

static void find_batches(Scheduler *scheduler) {
    Arena *arena = scheduler->graph->arena;
    for (int i = 0; i < scheduler->ops.count; i++) {
        Value *store = scheduler->ops.items[i];
        if (!is_copy(store))
            continue;
        Batch *batch = NULL;
        FOR_EACH (Batch *, other, scheduler->all)
            batch =
                can_join(scheduler, *other, store, scheduler->ops.items[i - 1]) ? *other : batch;
        if (!batch) {
            batch = NEW(arena, Batch);
            *batch = (Batch){store->buffer->copy, .pipeline = NEW(arena, Pipeline)};
            batch->pipeline->stages = store->buffer->stages;
            VEC_PUSH(arena, &scheduler->all, batch);
        }
        VEC_PUSH(arena, &batch->stores, store);
        VEC_PUSH(arena, &batch->pipeline->buffers, store->buffer);
        value_map_set(&scheduler->batches, store, batch);
    }
}

static bool has_producer(const Scheduler *scheduler, const Batch *batch) {
    return batch->engine->has_mbarriers && scheduler->graph->specialized;
}

/* Whether the consumers themselves start it, some iterations before they need it. */
static bool runs_ahead(const Scheduler *scheduler, const Batch *batch) {
    return batch->pipeline->stages > 1 && !has_producer(scheduler, batch);
}

/* ---- Tasks ---- */

static void add_task(Scheduler *scheduler, Action action, Value *op, int stage) {
    VEC_PUSH(scheduler->graph->arena, &scheduler->schedule.tasks,
             (Task){.action = action, .op = op, .stage = stage, .role = op->role});
}

static void add_batch_task(Scheduler *scheduler, Action action, Batch *batch) {
    Value *store = batch->stores.items[0];
    bool starts = action == START_BATCH;
    int ahead = starts && runs_ahead(scheduler, batch) ? scheduler->schedule.ahead : 0;
    /* A batch that stays where it is can start only once its last store has its operand. */
    VEC_PUSH(scheduler->graph->arena, &scheduler->schedule.tasks,
             (Task){action, VEC_LAST(batch->stores), batch, stage_of(scheduler, store) - ahead,
                    starts && has_producer(scheduler, batch) ? ROLE_PRODUCER : store->role});
}

/* Later stages go first: the prologue lacks their first group, and that is then the oldest. */
static void add_early_tasks(Scheduler *scheduler, Action action) {
    for (int stage = 1; stage >= 0; stage--) {
        FOR_EACH (Batch *, batch, scheduler->all) {
            if (runs_ahead(scheduler, *batch) &&
                stage_of(scheduler, (*batch)->stores.items[0]) == stage &&
                (action == START_BATCH || !(*batch)->engine->has_mbarriers))
                add_batch_task(scheduler, action, *batch);
        }
    }
}

/* The dot after which copies are started, or NULL to start them first. With other groups in flight
 * they can wait a little. ptxas then issues them among the last instructions of a synchronous dot,
 * and the tensor cores start sooner after the barrier. */
static const Value *dot_before_copies(const Scheduler *scheduler) {
    FOR_EACH (Value *const, item, scheduler->ops) {
        const Value *op = *item;
        if (op->kind == VALUE_DOT)
            return !op->dot->engine->reads_async_proxy && scheduler->schedule.ahead > 1 ? op : NULL;
        if (op->kind != VALUE_SHARED_LOAD && !(is_copy(op) && op->buffer->stages > 1))
            break;
    }
    return NULL;
}

/* Whether the next dot adds to this one's accumulator, and so needs no wait before it. */
static bool is_continued(const Scheduler *scheduler, int at) {
    const Value *dot = scheduler->ops.items[at];
    while (++at < scheduler->ops.count && is_copy(scheduler->ops.items[at]))
        continue;
    const Value *next = at < scheduler->ops.count ? scheduler->ops.items[at] : NULL;
    return next && next->kind == VALUE_DOT && next->dot->asynchronous && next->operands[0] == dot &&
           has_one_use(&scheduler->uses, dot);
}

/* ---- Two warpgroups' order ---- */

/* The ops that two warpgroups never run at once, from `first` to `last`. */
typedef struct Section {
    Value *first, *last;
} Section;

/* Where the accumulators are in registers, that is the issue of the two dots. */
static Section section_of_dots(const Scheduler *scheduler) {
    const Skew *skew = &scheduler->skew;
    for (int i = 0; i < 2; i++) {
        BufferList buffers = buffers_read_by(scheduler->graph, i ? skew->late : skew->early, false);
        FOR_EACH (Buffer *, buffer, buffers) {
            if (!(*buffer)->copy->has_mbarriers)
                return (Section){0};
        }
    }
    return (Section){skew->early, skew->late};
}

/* Where they are in tensor memory, it is the work from one dot's result to the next one's operand.
 */
static Section section_between_dots(const Scheduler *scheduler) {
    Value *first = NULL;
    FOR_EACH (Value *const, item, scheduler->ops) {
        Value *op = *item;
        bool is_plain =
            op->kind == VALUE_FOLD || op->kind == VALUE_FINISH || op->kind == VALUE_START;
        if (!first && op->kind == VALUE_ACCUMULATOR_LOAD)
            first = op;
        else if (first && op->kind == VALUE_OPERAND_STORE)
            return (Section){first, op};
        else if (first && (!is_plain || is_contraction(op)))
            break;
    }
    return (Section){0};
}

/* With two warpgroups, each has the tensor cores while the other works on its results. A barrier
 * within the section would never be passed, so its ops must need none. */
static Section find_section(const Scheduler *scheduler) {
    Graph *graph = scheduler->graph;
    if (!graph->specialized || graph->thread_bits != WARPGROUP_BITS + 1 ||
        scheduler->schedule.stages == 1 || scheduler->unit->schedule->pingpong < 0)
        return (Section){0};
    Section section = scheduler->skew.late                   ? section_of_dots(scheduler)
                      : graph->issuer == ISSUER_OF_WARPGROUP ? section_between_dots(scheduler)
                                                             : (Section){0};
    if (section.first) {
        scheduler->unit->outlook.keys_used |= KEY_PINGPONG;
        unit_remark(scheduler->unit, section.first->location, "overlap",
                    "two warpgroups alternate, so one's softmax runs beside the other's MMA");
    }
    return section;
}

/* ---- The list ---- */

static void add_op_tasks(Scheduler *scheduler, int at, Section section) {
    const Skew *skew = &scheduler->skew;
    Value *op = scheduler->ops.items[at];
    Batch *batch = value_map_get(&scheduler->batches, op);
    if (batch) {
        bool is_early = runs_ahead(scheduler, batch);
        if (op != (batch->pipeline->stages > 1 ? batch->stores.items[0] : VEC_LAST(batch->stores)))
            return;
        if (!is_early)
            add_batch_task(scheduler, START_BATCH, batch);
        if (!is_early || batch->engine->has_mbarriers)
            add_batch_task(scheduler, AWAIT_BATCH, batch);
        return;
    }
    if (op == section.first)
        add_task(scheduler, WAIT_FOR_ORDER, op, 0);
    add_task(scheduler, RUN, op, stage_of(scheduler, op));
    if (op == section.last)
        add_task(scheduler, PASS_ORDER, op, 0);
    if (op == skew->late)
        add_task(scheduler, AWAIT_DOT, skew->early, 0);
    else if (op->kind == VALUE_DOT && op->dot->asynchronous && op != skew->early &&
             !skew->in_flight && !is_continued(scheduler, at))
        add_task(scheduler, AWAIT_DOT, op, 0);
}

static void add_tasks(Scheduler *scheduler) {
    const Skew *skew = &scheduler->skew;
    const Value *before_copies = dot_before_copies(scheduler);
    Section section = find_section(scheduler);
    add_early_tasks(scheduler, AWAIT_BATCH);
    if (!before_copies)
        add_early_tasks(scheduler, START_BATCH);
    for (int i = 0; i < scheduler->ops.count; i++) {
        add_op_tasks(scheduler, i, section);
        if (scheduler->ops.items[i] == before_copies)
            add_early_tasks(scheduler, START_BATCH);
    }
    if (skew->late) {
        add_task(scheduler, FINISH_OPERAND, skew->late, 0);
        add_task(scheduler, AWAIT_DOT, skew->late, 1);
    }
    for (int i = 0; skew->in_flight && i < scheduler->ops.count; i++) {
        Value *op = scheduler->ops.items[i];
        if (op->kind == VALUE_DOT && op->dot->asynchronous &&
            users_of(&scheduler->uses, op).items[0]->kind == VALUE_CARRIED)
            add_task(scheduler, AWAIT_DOT, op, 1);
    }
}

/* ---- Releases ---- */

static bool reads_batch(Graph *graph, Value *op, const Batch *batch) {
    for (int i = 0; i < op->count; i++) {
        if (list_find(batch->stores, op->operands[i]) >= 0)
            return true;
    }
    for (int side = 0; op_has(op, HAS_REGIONS) && side < 2; side++) {
        const Region *region = side ? op->control->otherwise : op->control->body;
        for (int i = 0; region && i < region->ops.count; i++) {
            if (reads_batch(graph, region->ops.items[i], batch))
                return true;
        }
    }
    return false;
}

/* The task after which one has read all that it will. An asynchronous dot reads until it is waited
 * for; and shared loads are left to mingle with the op that follows them. */
static int end_of_reading(const Tasks *tasks, int at) {
    const Task *reader = &tasks->items[at];
    bool pending = reader->op->kind == VALUE_DOT && reader->op->dot->asynchronous;
    for (int i = at + 1; i < tasks->count; i++) {
        const Task *task = &tasks->items[i];
        bool covers = task->action == AWAIT_DOT && task->stage >= reader->stage &&
                      (i + 1 == tasks->count || task[1].action != AWAIT_DOT);
        bool uses = task->action == RUN && task->op->kind != VALUE_SHARED_LOAD &&
                    task->stage == reader->stage;
        if (pending ? covers : reader->op->kind == VALUE_SHARED_LOAD && uses)
            return i;
    }
    return at;
}

static int last_reader(const Scheduler *scheduler, const Batch *batch) {
    const Tasks *tasks = &scheduler->schedule.tasks;
    int last = -1;
    for (int i = 0; i < tasks->count; i++) {
        const Task *task = &tasks->items[i];
        bool reads = task->action == RUN && reads_batch(scheduler->graph, task->op, batch);
        int end = reads                                                 ? end_of_reading(tasks, i)
                  : task->action == AWAIT_BATCH && task->batch == batch ? i
                                                                        : -1;
        int later = end < 0 || last < 0 ? 0 : tasks->items[end].stage - tasks->items[last].stage;
        last = later > 0 || (!later && end > last) ? end : last;
    }
    return last;
}

static void add_release(Scheduler *scheduler, Batch *batch) {
    Tasks *tasks = &scheduler->schedule.tasks;
    int after = last_reader(scheduler, batch);
    Task release = {RELEASE_BATCH, tasks->items[after].op, batch, tasks->items[after].stage,
                    batch->stores.items[0]->role};
    VEC_PUSH(scheduler->graph->arena, tasks, release);
    for (int i = tasks->count - 1; i > after + 1; i--) {
        tasks->items[i] = tasks->items[i - 1];
        tasks->items[i - 1] = release;
    }
}

RegionSchedule schedule_region(Unit *unit, const Region *region) {
    Graph *graph = unit->graph;
    Scheduler scheduler = {unit, graph, region, .schedule.stages = 1,
                           .batches.arena = graph->arena};
    bool has_asynchronous_dots = false, has_early_copies = false;
    FOR_EACH (Value *const, item, region->ops) {
        const Value *op = *item;
        has_asynchronous_dots |= op->kind == VALUE_DOT && op->dot->engine->reads_async_proxy;
        if (is_copy(op) && op->buffer->stages > 1) {
            scheduler.schedule.stages = op->buffer->stages;
            has_early_copies |= !op->buffer->copy->has_mbarriers || !graph->specialized;
        }
    }
    int stages = scheduler.schedule.stages;
    if (has_asynchronous_dots)
        scheduler.uses = find_uses(graph, region);
    if (has_asynchronous_dots && stages > 1)
        scheduler.skew = find_skew(unit, region->owner->control, &scheduler.uses,
                                   stages > 2 || !has_early_copies);
    scheduler.schedule.ahead = has_early_copies ? stages - 1 - scheduler.skew.in_flight : 0;
    order_ops(&scheduler);
    find_batches(&scheduler);
    add_tasks(&scheduler);
    FOR_EACH (Batch *, batch, scheduler.all) {
        if ((*batch)->engine->has_mbarriers)
            add_release(&scheduler, *batch);
    }
    return scheduler.schedule;
}
