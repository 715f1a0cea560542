/* Mutation testing of whatever kernels a program launches.
 *
 * This is linked with the emulator into a driver of its own, and wraps each launch. It deletes the
 * kernel's barriers, waits, fences and bounds masks one at a time, and runs each mutant from the
 * same memory. A mutant is caught when the sanitizer objects, or when the memory comes out
 * different. One that no launch catches is either a gap in the sanitizer or an instruction that
 * need not be there, and is listed when the program ends.
 *
 * So is one that had no trial: it never ran, or is a mask that never masked anything. Two kinds of
 * survivor are excused: a guard that lets only one of several threads store the same value, which
 * saves traffic, and a proxy fence after cp.async, which the ISA asks for and the sanitizer does
 * not. */
#include "base/map.h"
#include "verifier/emulator/isa/memory.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_BYTES = 8 << 20, LONGEST_LAUNCH = 4000000 };
enum { COPY_AMOUNT = 2, IGNORE_SOURCE = 1 }; /* cp.async's third input, and a mode; see copy.c */

typedef enum SiteKind { NOT_A_SITE, BARRIER, WAIT, MASK, SITE_KINDS } SiteKind;
typedef enum Verdict { UNTRIED, EXCUSED, SURVIVES, CHANGES_RESULT, REPORTED, VERDICTS } Verdict;

typedef struct Site {
    const char *location;
    SiteKind kind;
    Verdict verdict;
} Site;

/* What is known of an entry, however often it is loaded. */
typedef struct Subject {
    Site *sites; /* for each op */
    bool has_met_short_launch;
} Subject;

static Arena arena;
static Map entries_by_print = {.arena = &arena};
static VEC(Site *) sites;
static bool *has_masked; /* for each op, in the trial run */

static bool is_named(const Op *op, const char *start) {
    return !strncmp(op->instruction->name, start, strlen(start));
}

static bool is_copy_with_amount(const Op *op) {
    return (is_named(op, "cp.async.ca") || is_named(op, "cp.async.cg")) && op->bytes &&
           op->instruction->operands.count > 3;
}

static SiteKind kind_of(const Op *op) {
    const char *name = op->instruction->name;
    if (op->scalar)
        return NOT_A_SITE;
    if (strstr(name, "wait") && !is_named(op, "griddepcontrol") && !is_named(op, "barrier"))
        return WAIT;
    if (is_named(op, "fence.proxy") || is_named(op, "wgmma.fence") ||
        is_named(op, "tcgen05.fence") || is_named(op, "tcgen05.commit"))
        return WAIT;
    if (is_named(op, "bar") && !strstr(name, "arrive"))
        return BARRIER;
    bool is_global = strstr(name, ".global") && op->bytes;
    return is_global && (op->guard || is_copy_with_amount(op)) ? MASK : NOT_A_SITE;
}

/* Entries for other tile sizes have the same names, and may differ only in their numbers. */
static uint64_t fingerprint(const Program *program) {
    uint64_t hash = 0;
    FOR_EACH (const Op, op, program->ops)
        FOR_EACH (const PtxOperand, operand, op->instruction->operands)
            hash = hash * 1000003 + (uint64_t)operand->index * 31 + (uint64_t)operand->integer;
    return hash;
}

static Site new_site(const Program *program, const Op *op) {
    const PtxInstruction *instruction = op->instruction;
    const char *file = instruction->source_file ? instruction->source_file : "";
    return (Site){string_format(&arena, "%s of %d ops, PTX line %d (%s; %s:%d)",
                                program->entry->name, program->ops.count, instruction->line,
                                instruction->name, file, instruction->source_line),
                  kind_of(op), UNTRIED};
}

static Subject *subject_of(Arena *own, const Program *program) {
    const char *print = string_format(own, "%s %llx", program->entry->name,
                                      (unsigned long long)fingerprint(program));
    Subject *subject = map_get(&entries_by_print, print);
    if (subject)
        return subject;
    subject = NEW(&arena, Subject);
    subject->sites = NEW_ARRAY(&arena, Site, program->ops.count);
    map_put(&entries_by_print, print, subject);
    for (int i = 0; i < program->ops.count; i++) {
        if (!kind_of(&program->ops.items[i]))
            continue;
        subject->sites[i] = new_site(program, &program->ops.items[i]);
        VEC_PUSH(&arena, &sites, &subject->sites[i]);
    }
    return subject;
}

static bool is_open(const Site *site) {
    return site->kind && (site->verdict == UNTRIED || site->verdict == SURVIVES);
}

static bool mentions(const PtxOperand *given, int index) {
    bool found = given->kind == PTX_REGISTER && given->index == index;
    FOR_EACH (PtxOperand, element, given->elements)
        found |= mentions(element, index);
    return found;
}

/* Whether a value is made of nothing but constants and the thread's number. */
static bool is_from_thread_number(const PtxFunction *function, const PtxOperand *value, int depth) {
    if (value->kind != PTX_REGISTER)
        return value->kind == PTX_INTEGER ||
               (value->kind == PTX_SPECIAL && !strstr(value->name, "cta"));
    FOR_EACH (PtxInstruction, each, function->instructions)
        if (ptx_writes_first_operand(each) && mentions(each->operands.items, value->index))
            for (int i = 1; i < each->operands.count; i++)
                if (depth > 12 ||
                    !is_from_thread_number(function, &each->operands.items[i], depth + 1))
                    return false;
    return true;
}

/* Whether the last access or wait before an op is a wait for cp.async, or at its mbarrier. */
static bool follows_wait_for_copies(const Op *op) {
    const PtxFunction *function = op->function;
    bool counts_copies = false;
    FOR_EACH (PtxInstruction, each, function->instructions)
        counts_copies |= !strncmp(each->name, "cp.async.mbarrier", strlen("cp.async.mbarrier"));
    while (op->instruction > function->instructions.items) {
        op--;
        if (op->bytes || is_named(op, "cp.") || is_named(op, "mbarrier") || is_named(op, "bar"))
            break;
    }
    return is_named(op, "cp.async.wait") || (counts_copies && is_named(op, "mbarrier.try_wait"));
}

static Verdict verdict_on_survivor(const Op *op) {
    PtxOperand guard = {.kind = PTX_REGISTER, .index = op->instruction->guard};
    bool picks_owner = is_named(op, "st.") && is_from_thread_number(op->function, &guard, 0);
    bool fences_copies = is_named(op, "fence.proxy") && follows_wait_for_copies(op);
    return picks_owner || fences_copies ? EXCUSED : SURVIVES;
}

/* ---- Mutants */

static void run_deleted(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, op->out_count ? mask : 0)
        output(warp, op, 0, lane, true);
}

static Op mutant_of(Arena *own, Op op) {
    if (kind_of(&op) != MASK) {
        op.run = run_deleted;
        op.gathering = GATHER_NONE;
    } else if (is_copy_with_amount(&op)) {
        Operand *inputs = arena_copy(own, op.in, (size_t)op.in_count * sizeof(Operand));
        inputs[COPY_AMOUNT] = (Operand){.bits = 1};
        op.in = inputs;
        op.mode = IGNORE_SOURCE;
    } else {
        op.guard = SLOT_ZERO;
    }
    return op;
}

/* Stands for a masked op, which lies `target` ops further on, and notes whether it masks. */
static void run_probe(Warp *warp, const Op *probe, LaneMask mask) {
    const Op *op = probe + probe->target;
    LaneMask guarded =
        op->guard ? mask & (true_lanes(&warp->registers[op->guard]) ^ op->guard_flip) : mask;
    bool *masks = &has_masked[op_index(warp, probe)];
    if (is_copy_with_amount(op))
        FOR_LANES (lane, guarded)
            *masks |= input(warp, op, COPY_AMOUNT, lane) !=
                      (op->mode == IGNORE_SOURCE ? 0 : (uint64_t)op->bytes);
    else
        *masks |= guarded != mask;
    run_sanitized(warp, op, guarded);
}

static Program with_probes(Arena *own, Program program) {
    int count = program.ops.count;
    Op *ops = NEW_ARRAY(own, Op, 2 * count);
    for (int i = 0; i < count; i++) {
        ops[i] = ops[count + i] = program.ops.items[i];
        if (kind_of(&ops[i]) == MASK)
            ops[i] = (Op){.run = run_probe, .target = count, .instruction = ops[i].instruction};
    }
    program.ops.items = ops;
    program.ops.count *= 2;
    return program;
}

/* ---- Memory, shadows included */

static uint8_t **save_memory(Arena *own, const Heap *heap) {
    uint8_t **copies = NEW_ARRAY(own, uint8_t *, heap->count);
    for (size_t i = 0; i < heap->count; i++)
        copies[i] = arena_copy(own, heap->items[i]->data, heap->items[i]->mapped_bytes);
    return copies;
}

/* Puts saved memory back, and says whether it was the same as `other` before that. */
static bool restore_memory(const Heap *heap, uint8_t **saved, uint8_t **other) {
    bool was_same = true;
    for (size_t i = 0; i < heap->count; i++) {
        const Allocation *allocation = heap->items[i];
        was_same &= !memcmp(allocation->data, other[i], allocation->bytes);
        memcpy(allocation->data, saved[i], allocation->mapped_bytes);
    }
    return was_same;
}

/* ---- Launches */

CUresult __real_run_grid(const Launch *launch, Report *report);
CUresult __wrap_run_grid(const Launch *launch, Report *report);

static void try_mutants(Arena *own, Launch launch, Subject *subject, const Cost *costs,
                        uint8_t **before) {
    const Program *original = launch.program;
    Program program = *original;
    program.ops.items = arena_copy(own, program.ops.items, (size_t)program.ops.count * sizeof(Op));
    launch.program = &program;
    uint8_t **after = save_memory(own, launch.heap);
    restore_memory(launch.heap, before, after);
    for (int i = 0; i < program.ops.count; i++) {
        const Op *op = &original->ops.items[i];
        Site *site = &subject->sites[i];
        if (!is_open(site) || !(site->kind == MASK ? has_masked[i] : costs[i].executions))
            continue;
        Report report;
        program.ops.items[i] = mutant_of(own, *op);
        bool is_reported = __real_run_grid(&launch, &report) != CUDA_SUCCESS;
        bool is_same = restore_memory(launch.heap, before, after);
        site->verdict = is_reported ? REPORTED : is_same ? verdict_on_survivor(op) : CHANGES_RESULT;
        program.ops.items[i] = *op;
    }
}

/* Whether it is little more than a few blocks running each op once. */
static bool is_short(const Launch *launch, uint64_t instructions) {
    enum { FEW_BLOCKS = 8, SPARE = 20000 };
    uint64_t blocks = 1, threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        blocks *= launch->grid[axis];
        threads *= launch->block[axis];
    }
    uint64_t warps = (blocks < FEW_BLOCKS ? blocks : FEW_BLOCKS) * threads / WARP_SIZE;
    return instructions <= warps * (uint64_t)launch->program->ops.count + SPARE;
}

static void mutate(Arena *own, Launch launch) {
    size_t bytes = 0;
    for (size_t i = 0; i < launch.heap->count; i++)
        bytes += launch.heap->items[i]->bytes;
    Subject *subject = subject_of(own, launch.program);
    bool any_open = false;
    for (int i = 0; i < launch.program->ops.count; i++)
        any_open |= is_open(&subject->sites[i]);
    if (!any_open || bytes > MOST_BYTES || !launch.sanitize)
        return;
    launch.host_threads = 1;
    launch.costs = NULL;
    Program probed = with_probes(own, *launch.program);
    Launch trial = launch;
    trial.program = &probed;
    trial.costs = NEW_ARRAY(own, Cost, probed.ops.count);
    has_masked = NEW_ARRAY(own, bool, probed.ops.count);

    uint8_t **before = save_memory(own, launch.heap);
    Report report;
    uint64_t instructions = __real_run_grid(&trial, &report) ? UINT32_MAX : 0;
    for (int i = 0; i < probed.ops.count; i++)
        instructions += trial.costs[i].executions;
    /* Most mutants fall to any launch, so a long one gets only those that a short one has left. */
    subject->has_met_short_launch |= is_short(&launch, instructions);
    if (subject->has_met_short_launch && instructions <= LONGEST_LAUNCH)
        try_mutants(own, launch, subject, trial.costs, before);
    restore_memory(launch.heap, before, before);
}

CUresult __wrap_run_grid(const Launch *launch, Report *report) {
    Arena own = {0};
    mutate(&own, *launch);
    arena_release(&own);
    return __real_run_grid(launch, report);
}

__attribute__((destructor)) static void list_survivors(void) {
    static const char *const kinds[] = {"", "barriers", "waits and fences", "masks"};
    int counts[SITE_KINDS][VERDICTS] = {{0}};
    FOR_EACH (Site *, site, sites) {
        counts[(*site)->kind][(*site)->verdict]++;
        if ((*site)->verdict == SURVIVES)
            printf("survives: %s\n", (*site)->location);
        if ((*site)->verdict == UNTRIED)
            printf("has no trial: %s\n", (*site)->location);
    }
    for (int kind = BARRIER; kind < SITE_KINDS; kind++)
        printf("%s: %d reported, %d change the result, %d survive, %d excused, %d had no trial\n",
               kinds[kind], counts[kind][REPORTED], counts[kind][CHANGES_RESULT],
               counts[kind][SURVIVES], counts[kind][EXCUSED], counts[kind][UNTRIED]);
}
