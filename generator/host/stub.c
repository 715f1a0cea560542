/* Each slot becomes a variable and each step a statement, and the C compiler does the rest. Where
 * runtime/call.c would refuse, or would search for an overlap, the code returns -1.
 * A plan is a block that a failed guard leaves:
 *
 *     ptxloom_slot v0 = (uintptr_t)arguments[0].pointer;
 *     ptxloom_slot v1 = (uint64_t)arguments[1].u64;
 *     ...
 *     while (device->capability >= 80 && device->ptx_version >= 80) {
 *         if (PTXLOOM_RARELY(v0 & 0xfULL)) break;
 *         ptxloom_slot v6 = ptxloom_ceil_shift(v1, 0x3ULL);
 *         slots[6] = v6;
 *         return 0;
 *     }
 *
 * tests/runtime/stub_test.c holds this file and call.c to each other. */
#include "generator/host/stub.h"

#include "base/map.h"

#include <inttypes.h>
#include <ptxloom/shortcut.h>
#include <string.h>

enum { MOST_STATEMENTS = 8192, MARKED_PLANS = 64 };

#define STEP(name) PTXLOOM_OP_##name

/* A step that can stop is the condition for that, and any other its value. A, B and C stand for the
 * operands and R for the result. What is not listed is left to ptxloom_operate. */
static const char *const forms[STEP(DECODE_F) + 1] = {
    [STEP(TEST)] = "!A",
    [STEP(TEST_CLEAR)] = "A & B",
    [STEP(TEST_EQ)] = "!ptxloom_equal(A, B)",
    [STEP(TEST_LT)] = "!ptxloom_less(A, B)",
    [STEP(TEST_LE)] = "ptxloom_less(B, A)",
    [STEP(ADD_EXACT)] = "ptxloom_add_overflows(A, B, &R)",
    [STEP(SUB_EXACT)] = "ptxloom_subtract_overflows(A, B, &R)",
    [STEP(MUL_EXACT)] = "ptxloom_multiply_overflows(A, B, &R)",
    [STEP(SHL_EXACT)] = "ptxloom_shift_overflows(A, B, &R)",
    [STEP(ADD)] = "A + B",
    [STEP(SUB)] = "A - B",
    [STEP(MUL)] = "A * B",
    [STEP(DIV)] = "ptxloom_divide(#, A, B)",
    [STEP(MOD)] = "ptxloom_divide(#, A, B)",
    [STEP(CEIL_DIV)] = "ptxloom_divide(#, A, B)",
    [STEP(CEIL_SHIFT)] = "ptxloom_ceil_shift(A, B)",
    [STEP(MIN)] = "ptxloom_less(B, A) ? B : A",
    [STEP(MAX)] = "ptxloom_less(A, B) ? B : A",
    [STEP(AND)] = "A & B",
    [STEP(OR)] = "A | B",
    [STEP(XOR)] = "A ^ B",
    [STEP(SHL)] = "ptxloom_shift_left(A, B)",
    [STEP(SHR)] = "ptxloom_shift_right(A, B)",
    [STEP(BIT_LENGTH)] = "ptxloom_bit_length(A)",
    [STEP(EXTEND)] = "ptxloom_extend(A, B)",
    [STEP(EQ)] = "ptxloom_equal(A, B)",
    [STEP(NE)] = "!ptxloom_equal(A, B)",
    [STEP(LT)] = "ptxloom_less(A, B)",
    [STEP(LE)] = "!ptxloom_less(B, A)",
    [STEP(WHERE)] = "A ? B : C",
};

/* What steps of different plans have in common, if they work out the same thing. */
typedef struct Meaning {
    uint64_t guarded; /* a bit for each of the first plans that has it among its guards */
} Meaning;

typedef struct Writer {
    Text *text;
    const ptxloom_kernel *table;
    const char *indent;
    Meaning **meanings; /* by step */
    const bool *wanted; /* by slot, in a plan: those that the runtime will read */
} Writer;

static const char *const decline = "return -1;", *const next_plan = "break;";

#define FORMAT(writer, ...) string_format((writer)->text->arena, __VA_ARGS__)
#define LINE(writer, ...) \
    text_printf((writer)->text, "%s%s\n", (writer)->indent, FORMAT(writer, __VA_ARGS__))
#define STOP_IF(writer, stop, ...) \
    LINE(writer, "if (PTXLOOM_RARELY(%s)) %s", FORMAT(writer, __VA_ARGS__), stop)

static Writer indented(const Writer *writer) {
    Writer inner = *writer;
    inner.indent = FORMAT(writer, "%s    ", writer->indent);
    return inner;
}

/* The slots before it are the params and constants, and after it come SMS and the results. */
static unsigned scratch_slot(const ptxloom_kernel *table) {
    return table->param_count + table->constant_count;
}

static const uint64_t *constant_in(const ptxloom_kernel *table, unsigned slot) {
    uint32_t index = slot - table->param_count;
    return index < table->constant_count ? &table->constants[index] : NULL;
}

static const char *value(const Writer *writer, unsigned slot) {
    const uint64_t *constant = constant_in(writer->table, slot);
    return constant ? FORMAT(writer, "0x%" PRIx64 "ULL", *constant) : FORMAT(writer, "v%u", slot);
}

/* ---- Steps ---- */

static bool is_test(const ptxloom_step *step) {
    return step->operation <= STEP(TEST_LE);
}

static const char *step_text(const Writer *writer, const ptxloom_step *step) {
    const char *form = forms[step->operation] ? forms[step->operation] : "ptxloom_operate(#, A, B)";
    const uint16_t slots[] = {step->a, step->b, step->c, step->result};
    static const char letters[] = "ABCR";
    Text text = {.arena = writer->text->arena};
    for (; *form; form++) {
        const char *letter = strchr(letters, *form);
        if (letter)
            text_append(&text, value(writer, slots[letter - letters]));
        else if (*form == '#')
            text_printf(&text, "%u", step->operation);
        else
            text_append_bytes(&text, form, 1);
    }
    return text.data;
}

/* A result is stored as soon as it is made, which frees its register. */
static void store_if_wanted(const Writer *writer, unsigned slot) {
    if (writer->wanted && writer->wanted[slot])
        LINE(writer, "slots[%u] = %s;", slot, value(writer, slot));
}

static void write_step(const Writer *writer, const ptxloom_step *step, const char *stop) {
    if (step->operation > STEP(SHL_EXACT)) {
        LINE(writer, "ptxloom_slot v%u = %s;", step->result, step_text(writer, step));
    } else {
        if (!is_test(step))
            LINE(writer, "ptxloom_slot v%u;", step->result);
        STOP_IF(writer, stop, "%s", step_text(writer, step));
    }
    if (!is_test(step))
        store_if_wanted(writer, step->result);
}

static void write_steps(const Writer *writer, uint32_t begin, uint32_t end, const char *stop) {
    for (uint32_t i = begin; i < end; i++)
        write_step(writer, &writer->table->steps[i], stop);
}

/* ---- Checks ---- */

static void write_argument(const Writer *writer, unsigned index) {
    const ptxloom_param *param = &writer->table->params[index];
    bool is_tensor = param->kind >= PTXLOOM_IN;
    const char *member = param->type == PTXLOOM_TYPE_I32   ? "i32"
                         : param->type == PTXLOOM_TYPE_U32 ? "u32"
                         : param->type == PTXLOOM_TYPE_F32 ? "u32"
                                                           : "u64";
    LINE(writer, "ptxloom_slot v%u = (%s)arguments[%u].%s; /* %s */", index,
         is_tensor ? "uintptr_t" : "uint64_t", index, is_tensor ? "pointer" : member, param->name);
    if (param->kind == PTXLOOM_DIM)
        STOP_IF(writer, decline, "v%u >> 63", index);
}

static bool may_be_negative(const ptxloom_kernel *table, unsigned slot) {
    const uint64_t *constant = constant_in(table, slot);
    if (constant)
        return *constant >> 63;
    return slot >= table->param_count || table->params[slot].kind != PTXLOOM_DIM;
}

static bool is_optional(const ptxloom_param *tensor) {
    return ptxloom_find_extra(tensor->extras, PTXLOOM_EXTRA_OPTIONAL) != NULL;
}

/* No two positions meet if each axis steps further than all those with lesser strides reach. */
static void write_nesting_check(const Writer *writer, const ptxloom_param *tensor, unsigned axis) {
    const uint16_t *extents = tensor->shape, *strides = extents + tensor->rank;
    const char *stride = value(writer, strides[axis]), *reach = "0";
    for (unsigned i = 0; i < tensor->rank; i++) {
        const char *other = value(writer, strides[i]);
        if (i != axis)
            reach = FORMAT(writer, "%s + (ptxloom_less(%s, %s) ? 0 : (%s - 1) * %s)", reach, stride,
                           other, value(writer, extents[i]), other);
    }
    const char *if_given =
        is_optional(tensor) ? FORMAT(writer, " && v%d", (int)(tensor - writer->table->params)) : "";
    STOP_IF(writer, decline, "!ptxloom_less(%s, %s) && ptxloom_less(1, %s)%s", reach, stride,
            value(writer, extents[axis]), if_given);
}

static void write_strided_span(const Writer *writer, const ptxloom_param *tensor,
                               const char *span) {
    const char *filled = "true";
    for (unsigned i = 0; i < tensor->rank; i++)
        filled = FORMAT(writer, "%s%sptxloom_less(0, %s)", i ? filled : "", i ? " && " : "",
                        value(writer, tensor->shape[i]));
    LINE(writer, "if (%s) {", filled);
    Writer inner = indented(writer);
    LINE(&inner, "%s = 1;", span);
    for (unsigned i = 0; i < tensor->rank; i++) {
        const char *extent = value(writer, tensor->shape[i]);
        const char *stride = value(writer, tensor->shape[tensor->rank + i]);
        STOP_IF(&inner, decline, "ptxloom_reach_overflows(%s, %s, &%s)", extent, stride, span);
    }
    for (unsigned i = 0; tensor->kind != PTXLOOM_IN && i < tensor->rank; i++)
        write_nesting_check(&inner, tensor, i);
    LINE(writer, "}");
}

/* A dense tensor's strides are products of its extents, which the steps have checked. */
static void write_tensor(const Writer *writer, unsigned index) {
    const ptxloom_param *tensor = &writer->table->params[index];
    const char *span = FORMAT(writer, "span%u", index);
    LINE(writer, "ptxloom_slot %s = 0; /* %s */", span, tensor->name);
    for (unsigned i = 0; i < (tensor->dense ? 1U : 2U) * tensor->rank; i++) {
        if (may_be_negative(writer->table, tensor->shape[i]))
            STOP_IF(writer, decline, "%s >> 63", value(writer, tensor->shape[i]));
    }
    if (tensor->dense)
        STOP_IF(writer, decline, "ptxloom_multiply_overflows(%s, %s, &%s)",
                value(writer, tensor->shape[0]), value(writer, tensor->shape[tensor->rank]), span);
    else
        write_strided_span(writer, tensor, span);
    STOP_IF(writer, decline, "ptxloom_multiply_overflows(%s, %" PRId64 ", &%s)", span,
            tensor->element_bytes, span);
    if (is_optional(tensor))
        LINE(writer, "%s = v%u ? %s : 0;", span, index, span);
    STOP_IF(writer, decline, "ptxloom_misplaced(v%u, %" PRIu32 ") && %s", index, tensor->alignment,
            span);
}

/* What lets two tensors overlap, to follow the test that they do. */
static const char *unless_alias(const Writer *writer, unsigned i, unsigned j) {
    const ptxloom_param *a = &writer->table->params[i], *b = &writer->table->params[j];
    if ((a->aliases != (int32_t)j && b->aliases != (int32_t)i) ||
        a->element_bytes != b->element_bytes || a->rank != b->rank)
        return "";
    const char *differ = FORMAT(writer, "v%u != v%u", i, j);
    for (unsigned axis = 0; axis < a->rank; axis++) {
        uint16_t ours = a->shape[a->rank + axis], theirs = b->shape[a->rank + axis];
        if (ours != theirs)
            differ = FORMAT(writer, "%s || (!ptxloom_equal(%s, %s) && ptxloom_less(1, %s | %s))",
                            differ, value(writer, ours), value(writer, theirs),
                            value(writer, a->shape[axis]), value(writer, b->shape[axis]));
    }
    return FORMAT(writer, " && (%s)", differ);
}

static void write_checks(const Writer *writer) {
    const ptxloom_param *params = writer->table->params;
    write_steps(writer, 0, writer->table->checks_end, decline);
    for (unsigned i = 0; i < writer->table->param_count; i++) {
        if (params[i].kind < PTXLOOM_IN)
            continue;
        write_tensor(writer, i);
        for (unsigned j = 0; j < i; j++) {
            if (params[j].kind >= PTXLOOM_IN &&
                (params[i].kind > PTXLOOM_IN || params[j].kind > PTXLOOM_IN))
                STOP_IF(writer, decline, "ptxloom_overlap(v%u, span%u, v%u, span%u)%s", i, i, j, j,
                        unless_alias(writer, i, j));
        }
    }
}

/* ---- Plans ---- */

static void mark_entry(const ptxloom_entry *entry, bool *wanted) {
    for (int axis = 0; axis < 3; axis++)
        wanted[entry->grid[axis]] = true;
    for (unsigned i = 0; i < entry->argument_count; i++)
        wanted[entry->arguments[i]] = true;
    for (const uint32_t *at = entry->extras; at && *at; at = ptxloom_next_extra(at)) {
        if (*at != PTXLOOM_EXTRA_TENSOR_MAP)
            continue;
        wanted[at[2]] = true;
        for (const uint32_t *side = at + 5; side < ptxloom_next_extra(at); side += 3)
            wanted[side[0]] = wanted[side[1]] = true;
    }
}

static Meaning **find_meanings(Arena *arena, const ptxloom_kernel *table) {
    Meaning **by_step = NEW_ARRAY(arena, Meaning *, table->plans[table->plan_count - 1].end);
    uintptr_t *by_slot = NEW_ARRAY(arena, uintptr_t, table->slot_count);
    for (unsigned slot = 0; slot < table->slot_count; slot++)
        by_slot[slot] = slot;
    Map known = {.arena = arena};
    for (unsigned index = 0; index < table->plan_count; index++) {
        const ptxloom_plan *plan = &table->plans[index];
        for (uint32_t i = plan->begin; i < plan->guards_end; i++) {
            const ptxloom_step *step = &table->steps[i];
            uintptr_t key[] = {step->operation, by_slot[step->a], by_slot[step->b],
                               by_slot[step->c]};
            by_step[i] = map_get_bytes(&known, key, sizeof key);
            if (!by_step[i])
                map_put_bytes(&known, key, sizeof key, by_step[i] = NEW(arena, Meaning));
            if (i >= plan->scratch_end && index < MARKED_PLANS)
                by_step[i]->guarded |= (uint64_t)1 << index;
            if (!is_test(step))
                by_slot[step->result] = (uintptr_t)by_step[i];
        }
    }
    return by_step;
}

/* A guard that fails also rules out the later plans that share it. */
static void write_guard(const Writer *writer, unsigned plan, uint32_t step) {
    uint64_t plans = writer->meanings[step]->guarded;
    write_step(writer, &writer->table->steps[step],
               plan >= MARKED_PLANS || plans >> plan == 1
                   ? next_plan
                   : FORMAT(writer, "{ ruled_out |= 0x%" PRIx64 "ULL; break; }", plans));
}

/* Each test comes as soon as its operands are known, so that a plan that fails does so early. A
 * plan's results take its slots in order. */
static void write_guards(const Writer *writer, unsigned index) {
    const ptxloom_plan *plan = &writer->table->plans[index];
    const ptxloom_step *steps = writer->table->steps;
    if (index < MARKED_PLANS)
        STOP_IF(writer, next_plan, "ruled_out >> %u & 1", index);
    unsigned tested = 0;
    for (uint32_t i = plan->scratch_end; i <= plan->guards_end; i++) {
        if (i < plan->guards_end && is_test(&steps[i]))
            continue;
        unsigned known = i < plan->guards_end ? steps[i].result : writer->table->slot_count;
        for (uint32_t j = plan->scratch_end; j < plan->guards_end; j++) {
            unsigned last = steps[j].a > steps[j].b ? steps[j].a : steps[j].b;
            if (is_test(&steps[j]) && last >= tested && last < known)
                write_guard(writer, index, j);
        }
        tested = known;
        if (i < plan->guards_end)
            write_guard(writer, index, i);
    }
}

/* As ptxloom_device_runs, but in numbers, so that variants can share a stub. */
static const char *device_runs(const Writer *writer, const ptxloom_plan *plan) {
    const char *text = FORMAT(writer, "device->capability >= %u && device->ptx_version >= %u",
                              plan->capability, plan->ptx_version);
    if (plan->last_capability)
        text = FORMAT(writer, "%s && device->capability <= %u", text, plan->last_capability);
    return plan->shared_bytes
               ? FORMAT(writer, "%s && device->shared_bytes >= %" PRIu32, text, plan->shared_bytes)
               : text;
}

/* The plans that split a reduction would be most of a GEMM's stub, and of its time to build. Beside
 * their allocation and their further launch, the interpreter costs little. */
static bool is_left_to_the_table(const ptxloom_plan *plan) {
    return ptxloom_find_extra(plan->extras, PTXLOOM_EXTRA_OPTIONAL_SCRATCH) &&
           ptxloom_find_extra(plan->extras, PTXLOOM_EXTRA_SHARED_STEPS);
}

static void write_plan(const Writer *outer, unsigned index) {
    const ptxloom_kernel *table = outer->table;
    const ptxloom_plan *plan = &table->plans[index];
    bool wanted[PTXLOOM_SHORTCUT_SLOTS] = {0};
    wanted[plan->scratch_bytes] = true;
    for (uint32_t i = 0; i < plan->entry_count; i++)
        mark_entry(&plan->entries[i], wanted);
    Writer writer = indented(outer);
    writer.wanted = wanted;

    LINE(outer, "while (%s) {", device_runs(outer, plan));
    write_steps(&writer, plan->begin, plan->when.end, next_plan);
    if (is_left_to_the_table(plan)) {
        if (index < MARKED_PLANS)
            STOP_IF(&writer, next_plan, "ruled_out >> %u & 1", index);
        LINE(&writer, "%s", decline);
        LINE(outer, "}");
        return;
    }
    write_steps(&writer, plan->when.end, plan->scratch_end, decline);
    write_guards(&writer, index);
    for (unsigned slot = 0; slot <= scratch_slot(table) + 1; slot++)
        store_if_wanted(&writer, slot);
    for (uint32_t i = 0; i < table->checks_end; i++) {
        if (!is_test(&table->steps[i]))
            store_if_wanted(&writer, table->steps[i].result);
    }
    write_steps(&writer, plan->guards_end, plan->end, decline);
    for (uint32_t i = 0; i < plan->entry_count; i++) {
        const uint16_t *grid = plan->entries[i].grid;
        STOP_IF(&writer, decline, "ptxloom_grid_too_large(%s, %s, %s)", value(outer, grid[0]),
                value(outer, grid[1]), value(outer, grid[2]));
    }
    LINE(&writer, "return %u;", index);
    LINE(outer, "}");
}

static const uint32_t *shared_steps_of(const ptxloom_plan *plan) {
    return ptxloom_find_extra(plan->extras, PTXLOOM_EXTRA_SHARED_STEPS);
}

/* Writes a plan, and those after it that share its steps. Returns the index of the next. */
static unsigned write_plans(const Writer *writer, unsigned first) {
    const ptxloom_plan *plans = writer->table->plans;
    const uint32_t *shared = shared_steps_of(&plans[first]), *next;
    if (!shared) {
        write_plan(writer, first);
        return first + 1;
    }
    unsigned end = first, oldest = UINT16_MAX, newest = 0;
    for (; end < writer->table->plan_count && (next = shared_steps_of(&plans[end])) &&
           next[2] == shared[2];
         end++) {
        unsigned last = plans[end].last_capability ? plans[end].last_capability : UINT16_MAX;
        oldest = plans[end].capability < oldest ? plans[end].capability : oldest;
        newest = last > newest ? last : newest;
    }
    LINE(writer, "if (device->capability >= %u && device->capability <= %u) {", oldest, newest);
    Writer inner = indented(writer);
    write_steps(&inner, shared[2], shared[3], decline);
    for (unsigned i = first; i < end; i++)
        write_plan(&inner, i);
    LINE(writer, "}");
    return end;
}

bool has_launch_stub(const ptxloom_kernel *table) {
    uint32_t statements =
        table->param_count * table->param_count / 2 + table->plans[table->plan_count - 1].end;
    for (const ptxloom_plan *plan = table->plans; plan < table->plans + table->plan_count; plan++)
        statements -= is_left_to_the_table(plan) ? plan->end - plan->when.end : 0;
    return table->slot_count <= PTXLOOM_SHORTCUT_SLOTS && statements <= MOST_STATEMENTS;
}

static void write_body(Text *text, const ptxloom_kernel *table) {
    text_append(text, table->param_count ? "" : "    (void)arguments;\n");
    Writer writer = {text, table, "    ", .meanings = find_meanings(text->arena, table)};
    for (unsigned i = 0; i < table->param_count; i++)
        write_argument(&writer, i);
    LINE(&writer, "ptxloom_slot v%u = scratch, ruled_out = 0;", scratch_slot(table));
    LINE(&writer, "ptxloom_slot v%u = (uint64_t)device->multiprocessors;", scratch_slot(table) + 1);
    write_checks(&writer);
    for (unsigned i = 0; i < table->plan_count;)
        i = write_plans(&writer, i);
}

/* The slots are volatile so that a compiler does not gather their stores into vectors, at a loss.
 */
void write_launch_stub(Text *text, const char *stem, const ptxloom_kernel *table, Map *written) {
    Text body = {.arena = text->arena};
    write_body(&body, table);
    const char *owner = map_get(written, body.data);
    if (!owner) {
        map_put(written, body.data, (void *)(owner = stem));
        text_printf(text,
                    "static int %s_prepare(\n"
                    "    const ptxloom_argument *arguments, const ptxloom_device_info *device, "
                    "uint64_t scratch,\n    volatile uint64_t *slots) {\n%s    return -1;\n}\n",
                    stem, body.data);
    }
    text_printf(text, "static const ptxloom_shortcut %s_stub = {\n    {%d, 0, 0}, %s_prepare};\n",
                stem, PTXLOOM_EXTRA_LAUNCH_STUB, owner);
}
