/* A batched kernel should be its unbatched reference, plus a way of choosing a row. So the two are
 * compared in what batching has no reason to change: parameters, shared memory, the nest of loops,
 * and the types in which data is loaded and converted. */
#include "verifier/check/checker.h"

/* The parameter that `name` stands for, as in ParityOptions.batch_param; or -1. */
static int find_batch_param(const PtxFunction *function, const char *name) {
    size_t length = strlen(name);
    int found = -1;
    for (int i = 0; i < function->params.count; i++) {
        const char *whole = function->params.items[i]->name;
        size_t start = strlen(whole) - length;
        if (!strcmp(whole, name))
            return i;
        if (strlen(whole) > length && whole[start - 1] == '_' && !strcmp(whole + start, name))
            found = i;
    }
    return found;
}

/* Names parameters by their position, not counting one. */
static const char *const *roles_by_position(Arena *arena, const PtxFunction *function, int skip) {
    const char **roles = NEW_ARRAY(arena, const char *, function->params.count);
    for (int i = 0, position = 1; i < function->params.count; i++)
        roles[i] = i == skip ? NULL : string_format(arena, "parameter %d", position++);
    return roles;
}

static void write_nest(Text *text, const Cfg *cfg, const CfgLoop *outer) {
    int previous = -1;
    for (;;) { /* in the order of the text */
        const CfgLoop *next = NULL;
        FOR_EACH (CfgLoop *, loop, cfg->loops)
            if ((*loop)->parent == outer && (*loop)->header->first > previous &&
                (!next || (*loop)->header->first < next->header->first))
                next = *loop;
        if (!next)
            break;
        text_append(text, previous >= 0 ? ", loop" : outer ? " { loop" : "loop");
        write_nest(text, cfg, next);
        previous = next->header->first;
    }
    if (previous >= 0 && outer)
        text_append(text, " }");
}

static const char *loop_nest(const Checker *checker) {
    Text text = {.arena = checker->scratch};
    write_nest(&text, checker->flow->cfg, NULL);
    return text.length ? text.data : "no loop";
}

/* Where a kernel writes its results, and what decides whether it does. */
typedef struct Outputs {
    int stored;                      /* values, a vector counting as its elements */
    const bool *places, *conditions; /* slices */
    bool is_a_sketch; /* it stores nothing, or does not show where an address came from */
} Outputs;

static Outputs find_outputs(const Checker *checker) {
    Arena *arena = checker->scratch;
    const Flow *flow = checker->flow;
    Outputs outputs = {0};
    Values places = {0}, conditions = {0};
    FOR_EACH_OP (op, flow) {
        if (op->guard)
            VEC_PUSH(arena, &conditions, op->guard);
        PtxSpace space;
        const PtxOperand *address = op_address(op, 0, &space);
        bool stores = op->opcode == IS_st || op->opcode == IS_atom || op->opcode == IS_red ||
                      (op->opcode == IS_wmma && ptx_has_modifier(op->instruction, "store"));
        if (!stores || !address || (space != PTX_GLOBAL && space != PTX_GENERIC) ||
            pointer_of(checker, op, address).kind == POINTER_GENERIC)
            continue;
        outputs.stored += ptx_vector_length(op->instruction);
        if (op_value(op, address))
            VEC_PUSH(arena, &places, op_value(op, address));
    }
    outputs.places = flow_slice(arena, flow, places);
    outputs.conditions = flow_slice(arena, flow, conditions);
    outputs.is_a_sketch = !places.count;
    FOR_EACH (Value *, value, flow->values)
        outputs.is_a_sketch |= outputs.places[(*value)->index] &&
                               (*value)->kind == VALUE_UNDEFINED &&
                               !flow->function->registers.items[(*value)->reg].type;
    return outputs;
}

/* Whether a value in the slice, or with none any value, is read straight from `name`. */
static bool slice_reads(const Flow *flow, const bool *slice, const char *name) {
    FOR_EACH (Value *, value, flow->values) {
        if ((*value)->kind != VALUE_RESULT || (slice && !slice[(*value)->index]))
            continue;
        FOR_EACH (const PtxOperand, each, (*value)->op->instruction->operands) {
            const PtxOperand *operand = each->kind == PTX_ADDRESS ? each->elements.items : each;
            bool is_named = operand->kind == PTX_SPECIAL || operand->kind == PTX_VARIABLE;
            if (is_named && !strcmp(operand->name, name))
                return true;
        }
    }
    return false;
}

static bool stores_by_axis(const Checker *checker, const Outputs *outputs, char axis) {
    const char *name = string_format(checker->scratch, "%%ctaid.%c", axis);
    return slice_reads(checker->flow, outputs->is_a_sketch ? NULL : outputs->places, name);
}

static void find_dispatch(const Checker *single, Checker *batched, const ParityOptions *options,
                          ParityReport *result) {
    const Flow *flow = batched->flow;
    Outputs one = find_outputs(single), many = find_outputs(batched);
    char shared_axis = 0; /* one that the single kernel has its own use for */
    for (const char *axis = options->axes; *axis && !result->axis; axis++) {
        if (!stores_by_axis(batched, &many, *axis))
            continue;
        if (stores_by_axis(single, &one, *axis))
            shared_axis = *axis;
        else
            result->axis = *axis;
    }
    int count = find_batch_param(flow->function, options->batch_param);
    const char *name = count >= 0 ? flow->function->params.items[count]->name : NULL;
    bool unrolls = name && (many.is_a_sketch || many.stored > one.stored ||
                            slice_reads(flow, many.conditions, name));
    if (!result->axis && !unrolls)
        result->axis = shared_axis;
    result->dispatch = result->axis ? DISPATCH_GRID : unrolls ? DISPATCH_REGISTERS : DISPATCH_NONE;
    if (!result->dispatch)
        report(batched, FINDING_MISSING_CTAID_Y, NULL,
               "nothing chooses a row: %%ctaid%s%s reaches no address that is stored to, and %s",
               *options->axes ? "." : "", options->axes,
               name ? string_format(batched->scratch, "no rows are unrolled under %s", name)
                    : string_format(batched->scratch, "there is no parameter %s to unroll rows by",
                                    options->batch_param));
}

static void compare_shared_memory(const Checker *single, int64_t single_dynamic, Checker *batched,
                                  int64_t batched_dynamic) {
    bool one_is_open, many_is_open;
    long long one = static_shared_bytes(single, &one_is_open) + single_dynamic;
    long long many = static_shared_bytes(batched, &many_is_open) + batched_dynamic;
    one_is_open &= !single_dynamic;
    many_is_open &= !batched_dynamic;
    if (one != many || one_is_open != many_is_open)
        report(batched, FINDING_SHARED_MEM_SIZE, NULL,
               "it has %lld bytes of shared memory%s, but the single kernel has %lld%s", many,
               many_is_open ? " and a dynamic array" : "", one,
               one_is_open ? " and a dynamic array" : "");
}

static void compare_params(Checker *single, Checker *batched, const char *batch_param) {
    const PtxFunction *one = single->flow->function, *many = batched->flow->function;
    int extra = find_batch_param(one, batch_param) < 0 && many->params.count != one->params.count
                    ? find_batch_param(many, batch_param)
                    : -1;
    if (many->params.count - (extra >= 0) != one->params.count)
        report(batched, FINDING_PARAM_COUNT, NULL,
               "it has %d parameters%s, but the single kernel has %d",
               many->params.count - (extra >= 0), extra >= 0 ? " besides the batch count" : "",
               one->params.count);
    compare_data_types(single, roles_by_position(single->scratch, one, -1), batched,
                       roles_by_position(single->scratch, many, extra));
}

ParityReport check_parity(Arena *arena, const ParityKernel *single, const ParityKernel *batched,
                          const ParityOptions *options) {
    Arena scratch = {0};
    ParityReport result = {0};
    Checker *one = checker_new(arena, &scratch, single->module, single->function, &result.findings);
    Checker *many =
        checker_new(arena, &scratch, batched->module, batched->function, &result.findings);
    find_pointers(one);
    find_pointers(many);
    if (single->tensors && batched->tensors)
        compare_data_types(one, single->tensors, many, batched->tensors);
    else
        compare_params(one, many, options->batch_param);
    compare_shared_memory(one, single->dynamic_shared_bytes, many, batched->dynamic_shared_bytes);
    find_dispatch(one, many, options, &result);
    check_address_widths(one);
    check_address_widths(many);
    if (strcmp(loop_nest(one), loop_nest(many)) != 0)
        report(many, FINDING_LOOP_STRUCTURE, NULL, "it has `%s`, but the single kernel has `%s`",
               loop_nest(many), loop_nest(one));
    FOR_EACH (Finding, finding, result.findings)
        finding->is_warning = false;
    arena_release(&scratch);
    return result;
}
