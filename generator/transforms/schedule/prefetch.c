/* Fetches one iteration ahead, into registers, the loads that no copy engine takes.
 *
 *     loop k:  use(load(k))    ->    x = load(first)
 *                                    loop k, carrying x:  use(x);  x = load(k + 1)
 *
 * That is all the pipeline that a target without cp.async has. Elsewhere it serves the operands
 * that are worked out on their way to shared memory, and the scales and biases beside a dot. In a
 * loop that only reduces, it keeps an iteration's loads together: left to itself, ptxas may wait
 * for a few at a time, to save registers. */
#include "generator/analysis/coalesce.h"
#include "generator/analysis/dependence.h"
#include "generator/transforms/passes.h"
#include "generator/transforms/schedule/iterations.h"
#include "generator/transforms/schedule/schedule.h"

enum { MOST_FETCHED_REGISTERS = 64 };

typedef struct Fetch {
    Value *load;
    const Layout *layout;
    Value *last_store; /* after which its registers are free; NULL if other ops use it too */
    Value *carried;
} Fetch;

typedef struct Fetcher {
    Unit *unit;
    Graph *graph;
    Value *loop;
    VEC(Fetch) fetches;
    int spare; /* registers */
} Fetcher;

static bool can_fetch(const Fetcher *fetcher, Value *load) {
    const Control *loop = fetcher->loop->control;
    return load->scope == loop->body && load->type != TYPE_BOOL && !repeats_much(load) &&
           is_constant(load->operands[AT_WIDE]) &&
           space_of(load->operands[AT_START]) != SPACE_SHARED &&
           is_predictable(fetcher->graph, load, loop);
}

static void note_load(Fetcher *fetcher, Value *load, Value *user, const Layout *layout) {
    bool stores = user->kind == VALUE_SHARED_STORE;
    FOR_EACH (Fetch, fetch, fetcher->fetches) {
        if (fetch->load == load) {
            fetch->last_store = stores && fetch->last_store ? user : NULL;
            return;
        }
    }
    if (!can_fetch(fetcher, load))
        return;
    int registers = registers_of(fetcher->unit, load, layout) * (stores ? 1 : 2);
    if (registers > fetcher->spare)
        return;
    fetcher->spare -= registers;
    VEC_PUSH(fetcher->graph->arena, &fetcher->fetches,
             (Fetch){load, layout, stores ? user : NULL, NULL});
}

/* A load that only places another is made again with that one. */
static void find_loads(Fetcher *fetcher, Value *value, Value *user, const Layout *layout,
                       ValueMap *seen) {
    if (value->pinned || value->scope != user->scope || value_map_get(seen, value))
        return;
    value_map_set(seen, value, value);
    if (value->kind == VALUE_LOAD)
        note_load(fetcher, value, user, layout);
    for (int i = 0; value->kind != VALUE_LOAD && i < value->count; i++)
        find_loads(fetcher, value->operands[i], user, layout, seen);
}

static void find_fetches(Fetcher *fetcher) {
    const Control *loop = fetcher->loop->control;
    for (int stores = 1; stores >= 0; stores--) {
        ValueList users = {0};
        FOR_EACH (Value *, op, loop->body->ops) {
            bool works = (*op)->kind == VALUE_DOT || (*op)->kind == VALUE_FOLD ||
                         (*op)->kind == VALUE_OPERAND_STORE;
            if (stores ? (*op)->kind == VALUE_SHARED_STORE : works)
                VEC_PUSH(fetcher->graph->arena, &users, *op);
        }
        for (int i = 0; !stores && i < loop->merges.count; i++)
            VEC_PUSH(fetcher->graph->arena, &users, loop->merges.items[i]);
        FOR_EACH (Value *, item, users) {
            ValueMap seen = {.arena = fetcher->graph->arena};
            for (int i = 0; i < (*item)->count; i++)
                find_loads(fetcher, (*item)->operands[i], *item, operand_layout(*item, i), &seen);
        }
    }
}

static Value *load_at(Fetcher *fetcher, const Fetch *fetch, Value *counter) {
    Graph *graph = fetcher->graph;
    Value *user = detached_value(graph, (Value){VALUE_SCHED_BARRIER, OPERANDS(fetch->load)});
    Iteration iteration =
        iteration_ahead(graph, fetcher->loop->control, (ValueList){&user, 1, 1}, counter);
    Value *load = substitute(graph, fetch->load, &iteration.values);
    if (load->kind != VALUE_LOAD)
        return load;
    load = pinned_value(graph, *load);
    load->axes = fetch->load->axes;
    load->layout = fetch->layout;
    return load;
}

static void fetch_after(Fetcher *fetcher, const Value *op) {
    const Control *loop = fetcher->loop->control;
    FOR_EACH (Fetch, fetch, fetcher->fetches) {
        if (fetch->last_store != op)
            continue;
        Value *next = load_at(fetcher, fetch, next_iteration(fetcher->graph, loop, loop->counter));
        carry(fetcher->graph, fetch->carried, next)->layout = fetch->layout;
    }
}

static void rewrite_loop(Fetcher *fetcher) {
    Graph *graph = fetcher->graph;
    const Control *loop = fetcher->loop->control;
    ValueMap fetched = {.arena = graph->arena};
    ValueList users = pinned_values(graph, loop->body), ops = loop->body->ops;
    FOR_EACH (Value *, merge, loop->merges)
        VEC_PUSH(graph->arena, &users, *merge);
    FOR_EACH (Fetch, fetch, fetcher->fetches) {
        Value *first = load_at(fetcher, fetch, loop->counter->operands[0]);
        fetch->carried = add_carried(graph, fetcher->loop, first, fetch->load->axes);
        fetch->carried->layout = fetch->layout;
        value_map_set(&fetched, fetch->load, fetch->carried);
        unit_remark(fetcher->unit, fetch->load->location, "stages",
                    "%s is fetched one iteration ahead, into registers",
                    describe_tile(fetcher->unit, fetch->load));
    }
    FOR_EACH (Value *, user, users) {
        for (int i = 0; i < (*user)->count; i++)
            (*user)->operands[i] = substitute(graph, (*user)->operands[i], &fetched);
    }
    fetcher->unit->outlook.keys_used |= KEY_STAGES;
    graph->current = loop->body;
    loop->body->ops = (ValueList){0};
    fetch_after(fetcher, NULL);
    FOR_EACH (Value *, op, ops) {
        append_op(graph, loop->body, *op);
        fetch_after(fetcher, *op);
    }
    graph->current = fetcher->loop->scope;
}

static bool suits(const Schedule *schedule, const Control *loop) {
    bool contracts = false, folds = false, has_pipeline = false;
    FOR_EACH (Value *const, op, loop->body->ops) {
        contracts |= is_contraction(*op);
        folds |= (*op)->kind == VALUE_FOLD;
        has_pipeline |= (*op)->kind == VALUE_VIEW;
    }
    contracts |=
        folds && !has_pipeline && (schedule->stages || schedule->automatic || schedule->chosen);
    return contracts && !loop->body->has_loops && !loop->over_grid && !filter_op(loop);
}

static void prefetch_op(void *context, Value *op) {
    Unit *unit = context;
    Graph *graph = unit->graph;
    if (op->kind == VALUE_LOOP && suits(unit->schedule, op->control)) {
        int most = graph->specialized ? register_shares(graph).consumer
                                      : BLOCK_REGISTERS >> graph->thread_bits;
        int spare =
            (most < MOST_REGISTERS ? most : MOST_REGISTERS) - registers_needed(unit, op->control);
        Fetcher fetcher = {unit, graph, op,
                           .spare =
                               spare < MOST_FETCHED_REGISTERS ? spare : MOST_FETCHED_REGISTERS};
        find_fetches(&fetcher);
        if (fetcher.fetches.count)
            rewrite_loop(&fetcher);
    }
    append_op(graph, graph->current, op);
}

void prefetch_loads(Unit *unit) {
    if (!unit->plan->general && unit->graph->body->has_loops && unit->schedule->stages != 1 &&
        (!avoids_shared(unit) || unit->schedule->stages))
        rewrite_graph(unit->graph, &(Rewriter){.op = prefetch_op, .context = unit});
}
