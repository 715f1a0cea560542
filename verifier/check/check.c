/* Runs the checks on each function of a module. */
#include "verifier/check/checker.h"

#include <stdlib.h>

static void (*const ops[])(Checker *) = {
    find_meetings,        /* every instruction is known to synchronise some threads, or none */
    find_pointers,        /* every value is known to point into shared memory, or not */
    find_variations,      /* every branch is known to be uniform, or not */
    check_barriers,       /* EXIT_BEFORE_BARRIER, DIVERGENT_BARRIER */
    check_races,          /* MISSING_BARRIER */
    check_address_spaces, /* SHARED_AS_GENERIC, GENERIC_AS_SHARED */
    check_address_widths, /* SHARED_MEM_U64 */
    check_undefined,      /* READ_BEFORE_WRITE */
};

const char *finding_code_name(FindingCode code) {
    static const char *const names[] = {
#define X(name) #name,
        FINDING_CODES(X)
#undef X
    };
    return names[code];
}

Checker *checker_new(Arena *arena, Arena *scratch, const PtxModule *module,
                     const PtxFunction *function, Findings *findings) {
    Checker *checker = NEW(scratch, Checker);
    *checker =
        (Checker){arena, scratch, module, flow_build(scratch, function), .findings = findings};
    return checker;
}

Finding *report(Checker *checker, FindingCode code, const Op *op, const char *format, ...) {
    Text message = {.arena = checker->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    VEC_PUSH(checker->arena, checker->findings,
             (Finding){.code = code,
                       .function = checker->flow->function,
                       .instruction = op ? op->instruction : NULL,
                       .message = text_string(&message)});
    return &VEC_LAST(*checker->findings);
}

const char *register_name(const Checker *checker, const Value *value) {
    return checker->flow->function->registers.items[value->reg].name;
}

static bool reads_special(const Flow *flow, const char *name) {
    FOR_EACH (const PtxInstruction, instruction, flow->function->instructions)
        FOR_EACH (const PtxOperand, operand, instruction->operands)
            if (operand->kind == PTX_SPECIAL && !strcmp(operand->name, name))
                return true;
    return false;
}

/* The threads in a block of this shape, or 0 if there can be no such block. */
static int size_of_block(const int shape[3]) {
    int size = 1;
    for (int axis = 0; axis < 3; axis++)
        size *= shape[axis] >= 1 && shape[axis] <= MOST_THREADS ? shape[axis] : 0;
    return size <= MOST_THREADS ? size : 0;
}

static void choose_shape(Checker *checker, const CheckOptions *options) {
    const Flow *flow = checker->flow;
    const int *stated = flow->function->required_threads;
    stated = size_of_block(stated) ? stated : options->threads;
    int *shape = checker->shape, most = size_of_block(flow->function->max_threads);
    checker->shape_is_known = size_of_block(stated);
    if (checker->shape_is_known) {
        memcpy(shape, stated, sizeof checker->shape);
    } else {
        shape[0] = most ? most : MOST_THREADS;
        shape[1] = shape[2] = 1;
        for (int axis = 1; axis < 3; axis++) {
            bool is_used = reads_special(flow, axis == 1 ? "%tid.y" : "%tid.z");
            for (; is_used && shape[axis] * 2 <= shape[0] / 2; shape[0] /= 2)
                shape[axis] *= 2;
        }
    }
    checker->threads = threads_new(checker->scratch, flow, shape, checker->shape_is_known);
}

static int compare_findings(const void *left, const void *right) {
    const Finding *a = left, *b = right;
    if (a->instruction != b->instruction)
        return a->instruction < b->instruction ? -1 : 1;
    return a->code != b->code ? (int)a->code - (int)b->code : strcmp(a->message, b->message);
}

static FunctionReport check_function(Arena *arena, const PtxModule *module,
                                     const PtxFunction *function, const CheckOptions *options) {
    Arena scratch = {0};
    FunctionReport result = {.function = function};
    Checker *checker = checker_new(arena, &scratch, module, function, &result.findings);
    checker->related_params = options->related_params;
    choose_shape(checker, options);
    for (int i = 0; i < COUNT_OF(ops); i++)
        ops[i](checker);
    FOR_EACH_OP (op, checker->flow)
        result.barriers += (op->opcode == IS_bar || op->opcode == IS_barrier) &&
                           !ptx_has_modifier(op->instruction, "warp");
    result.shared_bytes = static_shared_bytes(checker, &result.has_dynamic_shared);
    if (result.findings.count)
        qsort(result.findings.items, (size_t)result.findings.count, sizeof(Finding),
              compare_findings);
    arena_release(&scratch);
    return result;
}

CheckReport check_module(Arena *arena, const PtxModule *module, const CheckOptions *options) {
    CheckReport reports = {0};
    FOR_EACH (PtxFunction *, function, module->functions)
        if ((*function)->has_body)
            VEC_PUSH(arena, &reports, check_function(arena, module, *function, options));
    return reports;
}
