/* A store to shared memory, then another thread's load of it, with no barrier between.
 *
 * From each store a search follows the control flow until it meets a barrier, and goes once round
 * the loops that hold the store. That gives the pairs that nothing orders. Most are harmless, such
 * as a copy into one stage of a pipeline beside a load from another. So a pair is a finding only
 * with a witness: the addresses of both are worked out in every thread, and one thread loads a byte
 * that another stored, and that it did not store itself. */
#include "verifier/check/checker.h"

#include <stdlib.h>

enum { DEEPEST_SEARCH = 2000, STATES = 8 };

typedef struct Access {
    const Op *op;
    const PtxOperand *address;
    const PtxVariable *variable; /* or NULL */
    int bytes;                   /* for each thread */
    int lanes;                   /* those of each warp that give an address */
    bool loads, stores;
    bool by_whole_warp;         /* the warp does it as one, or has been told that it may */
    VEC(struct Hazard) hazards; /* of a load */
} Access;

typedef struct Hazard {
    const Access *store;
    const CfgLoop *came_round; /* the loop whose next iteration the load is in, or NULL */
    bool warp_has_met;
} Hazard;

typedef struct Touch {
    uint32_t address;
    int thread;
} Touch;

/* What one access touches on one iteration, by address. */
typedef VEC(Touch) Footprint;

/* That a uniform condition, on the way from the store, was true or false. */
typedef struct Assumption {
    const Value *condition;
    bool truth;
    const struct Assumption *earlier;
} Assumption;

typedef struct Races {
    Checker *checker;
    Threads *threads;
    Access **accesses;   /* by instruction */
    bool *loop_meets;    /* by loop: it holds a barrier */
    const Access **seen; /* by block and state of the search: the store that last came there */
    Map footprints;
    bool overran; /* some access has left its array, in a block of this shape */
} Races;

static Access *describe_access(const Checker *checker, const Op *op) {
    const PtxInstruction *instruction = op->instruction;
    PtxSpace space;
    Access access = {.op = op, .address = op_address(op, 0, &space), .lanes = WARP_THREADS};
    if (!access.address || op->block->dead)
        return NULL;
    Pointer pointer = pointer_of(checker, op, access.address);
    if (space != PTX_SHARED && (space != PTX_GENERIC || pointer.kind != POINTER_GENERIC))
        return NULL;
    access.variable = pointer.variable;
    access.bytes =
        ptx_type_bits(ptx_instruction_type(instruction, 0)) / 8 * ptx_vector_length(instruction);
    access.by_whole_warp = ptx_has_modifier(instruction, "volatile");
    Opcode opcode = op->opcode;
    access.loads =
        opcode == IS_ld || opcode == IS_ldmatrix || opcode == IS_atom || opcode == IS_red;
    access.stores =
        opcode == IS_st || opcode == IS_stmatrix || opcode == IS_atom || opcode == IS_red;
    if (opcode == IS_ldmatrix || opcode == IS_stmatrix) {
        access.bytes = 16;
        access.lanes = ptx_has_modifier(instruction, "x4")   ? 32
                       : ptx_has_modifier(instruction, "x2") ? 16
                                                             : 8;
        access.by_whole_warp = true;
    } else if (opcode == IS_wmma) { /* the start of the first row stands for the matrix */
        access.loads = ptx_has_modifier(instruction, "load");
        access.stores = !access.loads;
        access.bytes = 16;
        access.by_whole_warp = true;
    } else if (opcode == IS_cp && op_operand(op, 2)->kind == PTX_INTEGER &&
               !ptx_has_modifier(instruction, "bulk")) {
        access.stores = true;
        access.bytes = (int)(op_operand(op, 2)->integer & 31);
    }
    /* An access with a memory order is itself a way of synchronising. */
    static const char *const orders[] = {"acquire", "release", "acq_rel", "relaxed"};
    for (int i = 0; i < COUNT_OF(orders) - (access.loads && access.stores); i++)
        if (ptx_has_modifier(instruction, orders[i]))
            return NULL;
    return access.loads || access.stores ? arena_copy(checker->scratch, &access, sizeof access)
                                         : NULL;
}

/* ---- The search for pairs ---- */

/* Sees through copies and negations, and flips `*truth` for each of those. */
static const Value *plain_condition(const Value *value, bool *truth) {
    for (value = value_source(value);
         value->kind == VALUE_RESULT && value->op->opcode == IS_not && value->inputs.count;
         value = value_source(value->inputs.items[0]))
        *truth = !*truth;
    return value;
}

static bool same_operand(const Op *a, const Op *b, int n) {
    const PtxOperand *left = op_operand(a, n), *right = op_operand(b, n);
    if (left->kind != right->kind || left->kind != PTX_REGISTER)
        return left->kind == PTX_INTEGER && right->kind == PTX_INTEGER &&
               left->integer == right->integer;
    return value_source(op_value(a, left)) == value_source(op_value(b, right));
}

static bool contradicts(const Assumption *a, const Assumption *b) {
    if (a->condition == b->condition)
        return a->truth != b->truth;
    const Op *left = a->condition->op, *right = b->condition->op;
    Arithmetic first, second;
    if (a->condition->kind != VALUE_RESULT || b->condition->kind != VALUE_RESULT ||
        left->opcode != IS_setp || right->opcode != IS_setp || !arithmetic_decode(left, &first) ||
        !arithmetic_decode(right, &second) || !same_operand(left, right, 1) ||
        !same_operand(left, right, 2))
        return false;
    int both = (a->truth ? first.outcomes : ~first.outcomes) &
               (b->truth ? second.outcomes : ~second.outcomes);
    return (both & 7) == 0;
}

/* Adds to the assumptions what taking an edge shows. */
static const Assumption *learn(const Races *races, const CfgBlock *from, const CfgBlock *to,
                               const Assumption *assumptions) {
    const Checker *checker = races->checker;
    const Op *branch = flow_branch(checker->flow, from);
    if (!branch || branch->opcode == IS_brx || checker->conditions[from->end - 1])
        return assumptions;
    Assumption assumption = {.truth = edge_is_taken_when_true(branch, to), .earlier = assumptions};
    assumption.condition = plain_condition(branch->guard, &assumption.truth);
    return arena_copy(checker->scratch, &assumption, sizeof assumption);
}

/* Whether the latest assumption can hold beside the others. */
static bool is_possible(const Assumption *assumption) {
    for (const Assumption *known = assumption->earlier; known; known = known->earlier)
        if (contradicts(known, assumption))
            return false;
    return true;
}

typedef struct Path {
    Hazard hazard;
    const Assumption *assumptions;
    int length;
    bool in_flight; /* a cp.async, which no barrier orders until some wait has been passed */
} Path;

/* A loop with a barrier must be left on the iteration that the addresses are worked out for. */
static bool may_take(const Races *races, const Path *path, const CfgBlock *from,
                     const CfgBlock *to) {
    bool leaves = from->loop && !cfg_loop_holds(from->loop, to);
    if (from->loop && !races->loop_meets[from->loop->index] && leaves)
        return true;
    Sample edge = sample_edge(races->threads, from, to, (Iteration){path->hazard.came_round, 1});
    return edge.trust == TRUST_LAUNCH || !sample_is_never(races->threads, edge);
}

static void search(Races *races, const CfgBlock *block, int start, Path path) {
    const Checker *checker = races->checker;
    const Access *store = path.hazard.store;
    for (int i = start; i < block->end; i++) {
        const Op *op = &checker->flow->ops[i];
        if (checker->meetings[i] >= MEETS_SOME && (!path.in_flight || op->opcode != IS_bar))
            return;
        path.in_flight &= op->opcode != IS_cp || !strstr(op->instruction->name, ".wait_");
        path.hazard.warp_has_met |= checker->meetings[i] == MEETS_WARP;
        Access *load = races->accesses[i];
        if (load && load->loads && !(load->stores && store->loads))
            VEC_PUSH(checker->scratch, &load->hazards, path.hazard);
    }
    FOR_EACH (CfgBlock *, each, block->successors) {
        const CfgBlock *next = *each;
        Path onward = path;
        if (cfg_goes_back(block, next)) {
            if (path.hazard.came_round || !cfg_is_header(next) ||
                !cfg_loop_holds(next->loop, store->op->block))
                continue;
            onward.hazard.came_round = next->loop;
        }
        int state = next->index * STATES + 4 * path.in_flight + 2 * !!onward.hazard.came_round +
                    path.hazard.warp_has_met;
        if (races->seen[state] == store || ++onward.length == DEEPEST_SEARCH ||
            !may_take(races, &path, block, next))
            continue;
        onward.assumptions = learn(races, block, next, path.assumptions);
        if (onward.assumptions != path.assumptions && !is_possible(onward.assumptions))
            continue;
        races->seen[state] = store;
        search(races, next, next->first, onward);
    }
}

static void search_from(Races *races, const Access *store) {
    const Op *op = store->op;
    Path path = {.hazard.store = store, .in_flight = op->opcode == IS_cp};
    for (const CfgBlock *block = op->block; block->dominator; block = block->dominator)
        if (block->predecessors.count == 1)
            path.assumptions = learn(races, block->dominator, block, path.assumptions);
    search(races, op->block, (int)(op - races->checker->flow->ops) + 1, path);
}

/* ---- Witnesses ---- */

static int compare_touches(const void *left, const void *right) {
    const Touch *a = left, *b = right;
    return a->address != b->address ? (a->address < b->address ? -1 : 1) : a->thread - b->thread;
}

static const Footprint *footprint_of(Races *races, const Access *access, Iteration iteration) {
    Threads *threads = races->threads;
    const uintptr_t key[] = {(uintptr_t)access, (uintptr_t)iteration.loop};
    Footprint *footprint = map_get_bytes(&races->footprints, key, sizeof key);
    if (footprint)
        return footprint;
    footprint = NEW(threads->arena, Footprint);
    map_put_bytes(&races->footprints, key, sizeof key, footprint);
    Sample address = sample_operand(threads, access->op, access->address, iteration);
    if (address.trust == TRUST_NONE ||
        (races->checker->related_params && address.trust != TRUST_EXACT))
        return footprint;
    Sample active = sample_op(threads, access->op, iteration);
    const PtxVariable *array =
        access->variable && access->variable->bytes ? access->variable : NULL;
    footprint->items = NEW_ARRAY(threads->arena, Touch, threads->count);
    for (int thread = 0; thread < threads->count; thread++) {
        uint64_t place = sample_at(address, thread);
        if (!sample_at(active, thread) || thread % WARP_THREADS >= access->lanes)
            continue;
        if (array && place - variable_address(array) >= (uint64_t)array->bytes)
            races->overran |= address.trust == TRUST_EXACT || threads->shape[0] < threads->count;
        else
            footprint->items[footprint->count++] = (Touch){(uint32_t)place, thread};
    }
    qsort(footprint->items, (size_t)footprint->count, sizeof(Touch), compare_touches);
    return footprint;
}

/* The first touch whose `bytes` reach past an address. */
static const Touch *first_reaching(const Footprint *footprint, int bytes, uint32_t address) {
    int low = 0, high = footprint->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if ((uint64_t)footprint->items[middle].address + (uint64_t)bytes <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return footprint->items + low;
}

/* The second iteration of an access's own loop, if no barrier in it orders its iterations. */
static const CfgLoop *free_loop(const Races *races, const Access *access, const Access *other) {
    const CfgLoop *loop = access->op->block->loop;
    return loop && !races->loop_meets[loop->index] && !cfg_loop_holds(loop, other->op->block)
               ? loop
               : NULL;
}

/* For each touch of a load: a store that it races with, unless it is shown to be safe. */
typedef struct Verdict {
    const Access *store;
    int storer;
    bool safe;
} Verdict;

static void judge(const Access *load, const Footprint *loaded, const Hazard *hazard,
                  const Footprint *stored, Verdict *verdicts) {
    const Access *store = hazard->store;
    if (!stored->count || loaded->items[0].address >= VEC_LAST(*stored).address + 64u ||
        stored->items[0].address >= VEC_LAST(*loaded).address + 64u)
        return;
    bool warp_is_ordered = hazard->warp_has_met || load->by_whole_warp || store->by_whole_warp;
    int group = warp_is_ordered ? WARP_THREADS : 1;
    for (int i = 0; i < loaded->count; i++) {
        Touch loader = loaded->items[i];
        const Touch *other = NULL, *own = NULL;
        for (const Touch *touch = first_reaching(stored, store->bytes, loader.address);
             touch < stored->items + stored->count &&
             touch->address < (uint64_t)loader.address + (uint64_t)load->bytes;
             touch++) {
            if (touch->thread / group != loader.thread / group)
                other = other ? other : touch;
            else if (!store->loads) /* what an atomic leaves is never a thread's own */
                own = touch;
            other = other && own && other->address == own->address ? NULL : other;
        }
        verdicts[i].safe |= own && store->bytes >= load->bytes;
        if (other && !verdicts[i].store) {
            verdicts[i].store = store;
            verdicts[i].storer = other->thread;
        }
    }
}

static void report_race(Races *races, const Access *load, Touch touch, const Verdict *verdict) {
    Checker *checker = races->checker;
    const int *shape = races->threads->shape;
    const char *block = checker->shape_is_known
                            ? ""
                            : string_format(checker->scratch, " (in a block of %dx%dx%d)", shape[0],
                                            shape[1], shape[2]);
    report(checker, FINDING_MISSING_BARRIER, load->op,
           "thread %d loads what thread %d stored on line %d, with no barrier between%s",
           touch.thread, verdict->storer, verdict->store->op->instruction->line, block);
}

/* Looks for a witness with the load on the second iteration of `loop`, or on the first of all. */
static bool find_witness(Races *races, const Access *load, const CfgLoop *loop) {
    const Footprint *loaded = footprint_of(races, load, (Iteration){loop, 1});
    if (!loaded->count)
        return false;
    Verdict verdicts[MOST_THREADS];
    memset(verdicts, 0, sizeof *verdicts * (size_t)loaded->count);
    FOR_EACH (const Hazard, hazard, load->hazards) {
        const Access *store = hazard->store;
        bool is_free_iteration = !hazard->came_round && loop == free_loop(races, load, store);
        if (hazard->came_round != loop && !is_free_iteration)
            continue;
        judge(load, loaded, hazard, footprint_of(races, store, (Iteration){0}), verdicts);
        const CfgLoop *again = hazard->came_round ? NULL : free_loop(races, store, load);
        if (again)
            judge(load, loaded, hazard, footprint_of(races, store, (Iteration){again, 1}),
                  verdicts);
    }
    for (int i = 0; i < loaded->count; i++) {
        if (verdicts[i].store && !verdicts[i].safe) {
            report_race(races, load, loaded->items[i], &verdicts[i]);
            return true;
        }
    }
    return false;
}

/* ---- A block for a kernel that does not say what it needs ---- */

static void try_block(Races *races, const int shape[3]) {
    const Checker *checker = races->checker;
    races->threads = threads_new(checker->scratch, checker->flow, shape, false);
    races->footprints = (Map){.arena = checker->scratch};
    races->overran = false;
    for (int i = 0; i < checker->flow->function->instructions.count && !races->overran; i++)
        if (races->accesses[i])
            footprint_of(races, races->accesses[i], (Iteration){0});
}

/* A block larger than the author meant would show races that are not there. So this takes the
 * largest in which no access leaves its array. Where the arrays say nothing it takes two warps, or
 * one for a kernel that synchronises nothing but warps. */
static void guess_block(Races *races) {
    const Checker *checker = races->checker;
    const PtxFunction *function = checker->flow->function;
    int shape[3] = {checker->shape[0], checker->shape[1], checker->shape[2]};
    bool has_sizes = true;
    Meeting widest = MEETS_NOBODY;
    for (int i = 0; i < function->instructions.count; i++) {
        const Access *access = races->accesses[i];
        has_sizes &= !access || (access->variable && access->variable->bytes);
        widest = checker->meetings[i] > widest ? checker->meetings[i] : widest;
    }
    try_block(races, shape);
    int most = MOST_THREADS;
    if (!function->max_threads[0] && widest == MEETS_WARP && !races->overran)
        most = WARP_THREADS;
    else if (!function->max_threads[0] && !has_sizes)
        most = 2 * WARP_THREADS;
    while (races->threads->count > (races->overran ? WARP_THREADS : most)) {
        int longest = shape[2] >= shape[1] ? 2 : 1;
        shape[shape[longest] >= shape[0] ? longest : 0] /= 2;
        try_block(races, shape);
    }
}

void check_races(Checker *checker) {
    Arena *arena = checker->scratch;
    const Flow *flow = checker->flow;
    int count = flow->function->instructions.count;
    Races races = {
        .checker = checker,
        .threads = checker->threads,
        .accesses = NEW_ARRAY(arena, Access *, count),
        .loop_meets = NEW_ARRAY(arena, bool, flow->cfg->loops.count),
        .seen = NEW_ARRAY(arena, const Access *, STATES * flow->cfg->blocks.count),
        .footprints.arena = arena,
    };
    for (int i = 0; i < count; i++) {
        races.accesses[i] = describe_access(checker, &flow->ops[i]);
        for (const CfgLoop *loop = flow->ops[i].block->loop; loop; loop = loop->parent)
            races.loop_meets[loop->index] |= checker->meetings[i] >= MEETS_SOME;
    }
    if (!checker->shape_is_known)
        guess_block(&races);
    for (int i = 0; i < count; i++)
        if (races.accesses[i] && races.accesses[i]->stores)
            search_from(&races, races.accesses[i]);
    /* One barrier would mend all the loads up to the next, so they get one finding. */
    bool reported = false;
    for (int i = 0; i < count; i++) {
        const Access *load = races.accesses[i];
        reported &= checker->meetings[i] < MEETS_SOME;
        if (!load || !load->hazards.count || reported)
            continue;
        reported = find_witness(&races, load, NULL);
        for (const CfgLoop *loop = load->op->block->loop; loop && !reported; loop = loop->parent)
            reported = find_witness(&races, load, loop);
    }
}
