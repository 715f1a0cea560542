/* Prints the thread graph as PTX, and in doing so schedules it.
 *
 * A pure value is printed just before its first user, or before the innermost loop if it does
 * not change there. Each region has its own text, so a loop's body can still add to what precedes
 * the loop. */
#include "generator/codegen/lower.h"
#include "generator/codegen/notation.h"
#include "generator/codegen/select.h"
#include "generator/frontend/spec.h"

#include <assert.h>

enum { MOST_OPERANDS = 144 };

/* Where a value's results are: `number` and those after it, for as long as `region` lasts. */
typedef struct Printed {
    int number;
    const Region *region;
} Printed;

typedef struct Output {
    Text text;
    const Location *location;
} Output;

typedef struct Printer {
    Unit *unit;
    Arena *arena;
    Printed *printed;    /* by value */
    VEC(Output) outputs; /* by the depth of each open region */
    Registers registers;
    ValueList arguments;
} Printer;

static Text *text_of(Printer *printer, const Region *region) {
    return &printer->outputs.items[region->depth].text;
}

static void put_line(Printer *printer, const Region *region, const char *notation, Operand result,
                     const Operand *operands) {
    text_append(text_of(printer, region), "\t");
    put_text(&printer->registers, text_of(printer, region), notation,
             (Context){.result = result, .operands = operands});
}

static void put_move(Printer *printer, const Region *region, Operand to, Operand from) {
    if (to.number == from.number)
        return;
    bool truth = from.constant && from.type == TYPE_BOOL;
    put_line(printer, region, truth ? "setp.ne.u32 #0, $0, 0;" : "mov.$B #0, $0;", to, &from);
}

static void put_location(Printer *printer, const Region *region, const Location *location) {
    Output *output = &printer->outputs.items[region->depth];
    if (!location || !location->source ||
        (output->location && output->location->source == location->source &&
         output->location->line == location->line))
        return;
    output->location = location;
    text_printf(&output->text, "\t.loc %d %d %d // %s:%d\n", location->source->number,
                location->line, location->column, location->source->name, location->line);
    FOR_EACH (const Source *, source, printer->unit->plan->sources) {
        if (*source == location->source)
            return;
    }
    VEC_PUSH(printer->unit->arena, &printer->unit->plan->sources, location->source);
}

/* ---- Values ---- */

static Operand in_register(Printer *printer, Value *value, Region *here);

static Operand new_register(Printer *printer, ScalarType type) {
    return (Operand){type, new_registers(&printer->registers, class_of(type), 1), NULL};
}

static Operand as_operand(Printer *printer, Value *value, Region *here) {
    return is_constant(value) ? (Operand){value->type, 0, value}
                              : in_register(printer, value, here);
}

/* Parameters carry the spec's names, behind their types, which keeps them apart from PTX's own. */
static const char *argument_name(Printer *printer, const Value *argument, int index) {
    const Value *named = is_operation(argument, OP_CAST) ? argument->operands[0] : argument;
    if (named->kind != VALUE_PARAM)
        return string_format(printer->arena, "derived_%d", index);
    bool pointer = type_bytes(argument->type) == 8 && param_is_tensor(named->param);
    return string_format(printer->arena, "%s_%s", pointer ? "ptr" : type_name(argument->type),
                         named->param->name);
}

static int print_argument(Printer *printer, const Value *value, Region *region) {
    int index = 0;
    while (index < printer->arguments.count && printer->arguments.items[index] != value->argument)
        index++;
    if (index == MOST_ARGUMENTS)
        unit_fail(printer->unit, &printer->unit->pass->location, "split it into passes",
                  "this pass uses more than %d params and scratch tensors", MOST_ARGUMENTS);
    if (index == printer->arguments.count)
        VEC_PUSH(printer->arena, &printer->arguments, value->argument);
    Operand result = new_register(printer, value->type);
    put_line(printer, region,
             string_format(printer->arena, "ld.param.$T #0, [%s];",
                           argument_name(printer, value->argument, index)),
             result, NULL);
    return result.number;
}

static int print_operation(Printer *printer, const Value *value, Region *region) {
    Selection selection = select_operation(printer->unit, value);
    Operand operands[4] = {{0}};
    for (int i = 0; i < selection.count; i++) {
        Value *operand = selection.operands[i];
        bool immediate = selection.takes_immediates && operand->type != TYPE_BOOL;
        operands[i] = immediate ? as_operand(printer, operand, region)
                                : in_register(printer, operand, region);
    }
    if (!selection.text)
        return operands[0].number;
    Operand result = new_register(printer, value->type);
    put_line(printer, region, selection.text, result, operands);
    return result.number;
}

static int print_instruction(Printer *printer, const Value *value, Region *region) {
    const Instruction *instruction = value->instruction;
    Operand operands[MOST_OPERANDS];
    for (int i = 0; i < value->count; i++)
        operands[i] = in_register(printer, value->operands[i], region);
    Operand result = {
        value->type,
        new_registers(&printer->registers, class_of(value->type), instruction->results), NULL};
    for (int i = 0; instruction->guarded && i < instruction->results; i++)
        put_line(printer, region, "mov.$B #0, 0;", (Operand){result.type, result.number + i, NULL},
                 NULL);
    if (!*instruction->text) /* it only names registers that a later instruction sets */
        return result.number;
    put_location(printer, region, value->location);
    Text *text = text_of(printer, region);
    int skip = instruction->guarded && strchr(instruction->text, '\n')
                   ? new_registers(&printer->registers, CLASS_LABEL, 1)
                   : 0;
    text_append(text, !instruction->guarded ? "\t" : skip ? "\t@!" : "\t@");
    if (instruction->guarded) {
        put_operand(text, operands[value->count - 1]);
        text_append(text, skip ? string_format(printer->arena, " bra $L%d;\n\t", skip) : " ");
    }
    put_text(&printer->registers, text, instruction->text,
             (Context){.result = result, .operands = operands, .offset = value->constant.integer});
    if (skip)
        text_printf(text, "$L%d:\n", skip);
    return result.number;
}

static int print_value(Printer *printer, Value *value, Region *region) {
    switch (value->kind) {
    case VALUE_ARGUMENT: return print_argument(printer, value, region);
    case VALUE_OPERATION: return print_operation(printer, value, region);
    case VALUE_INSTRUCTION: return print_instruction(printer, value, region);
    case VALUE_PART:
        return in_register(printer, value->operands[0], region).number +
               (int)value->constant.integer;
    case VALUE_FINAL: return printer->printed[value->operands[0]->id].number;
    default: break;
    }
    assert(is_constant(value) || value->kind == VALUE_SPECIAL);
    Operand result = new_register(printer, value->type);
    if (is_constant(value))
        put_move(printer, region, result, as_operand(printer, value, region));
    else
        put_line(printer, region, string_format(printer->arena, "mov.u32 #0, %s;", value->text),
                 result, NULL);
    return result.number;
}

static Operand in_register(Printer *printer, Value *value, Region *here) {
    Printed *printed = &printer->printed[value->id];
    if (!printed->region || !region_contains(printed->region, here)) {
        Region *region = value->pinned ? value->scope : hoisted_region(here, value->scope);
        *printed = (Printed){print_value(printer, value, region), region};
    }
    return (Operand){value->type, printed->number, NULL};
}

/* ---- Control flow ---- */

static void print_op(Printer *printer, Value *op, Region *region);

/* Gives a value a register that its loop or branch assigns. */
static Operand declare(Printer *printer, const Value *value) {
    Operand variable = new_register(printer, value->type);
    printer->printed[value->id] = (Printed){variable.number, value->scope};
    return variable;
}

static Operand variable_of(const Printer *printer, const Value *value) {
    return (Operand){value->type, printer->printed[value->id].number, NULL};
}

/* Prints a region's ops, then assigns the merges all at once: one may be another's source. */
static const char *print_region(Printer *printer, Region *region, const ValueList *merges,
                                int side) {
    printer->outputs.count = region->depth;
    VEC_PUSH(printer->arena, &printer->outputs, (Output){.text.arena = printer->arena});
    FOR_EACH (Value *, op, region->ops)
        print_op(printer, *op, region);
    Operand *sources = NEW_ARRAY(printer->arena, Operand, merges->count);
    for (int i = 0; i < merges->count; i++) {
        Value *source = merges->items[i]->operands[side];
        sources[i] = as_operand(printer, source, region);
        while (source->kind == VALUE_OPERATION && !select_operation(printer->unit, source).text)
            source = source->operands[0];
        if (source->kind == VALUE_CARRIED && source->scope == region &&
            source != merges->items[i]) {
            Operand copy = new_register(printer, sources[i].type);
            put_move(printer, region, copy, sources[i]);
            sources[i] = copy;
        }
    }
    for (int i = 0; i < merges->count; i++)
        put_move(printer, region, variable_of(printer, merges->items[i]), sources[i]);
    return text_string(text_of(printer, region));
}

static void print_loop(Printer *printer, const Control *control, Region *region) {
    Value *const *ends = control->counter->operands;
    Operand counter = declare(printer, control->counter);
    Operand low = as_operand(printer, ends[0], region), high = as_operand(printer, ends[1], region);
    Operand *firsts = NEW_ARRAY(printer->arena, Operand, control->merges.count);
    for (int i = 0; i < control->merges.count; i++) {
        declare(printer, control->merges.items[i]);
        firsts[i] = as_operand(printer, control->merges.items[i]->operands[0], region);
    }
    const char *body = print_region(printer, control->body, &control->merges, 1);
    const char *label = string_format(printer->arena, "for_%s_%d", control->name,
                                      new_registers(&printer->registers, CLASS_LABEL, 1));
    long long step = control->counter->constant.integer;
    for (int i = 0; i < control->merges.count; i++)
        put_move(printer, region, variable_of(printer, control->merges.items[i]), firsts[i]);
    put_move(printer, region, counter, low);
    if (!is_never_skipped(control))
        put_line(
            printer, region,
            string_format(printer->arena, "setp.ge.$T ~p0, #0, $0;\n@~p0 bra.uni end_%s;", label),
            counter, &high);
    text_printf(text_of(printer, region), "%s:\n%s", label,
                control->keep_rolled ? "\t.pragma \"nounroll\";\n" : "");
    text_append(text_of(printer, region), body);
    FOR_EACH (Value *const, merge, control->merges) {
        if ((*merge)->constant.integer)
            text_printf(text_of(printer, region), "\t@!%%p%d bra.uni end_%s;\n",
                        variable_of(printer, *merge).number, label);
    }
    if (control->first_only)
        text_printf(text_of(printer, region), "\tbra.uni end_%s;\n", label);
    if (filter_op(control))
        text_printf(text_of(printer, region), "next_%d:\n", control->body->owner->id);
    /* Near the top of its range, a 64-bit counter must not wrap before it is tested. */
    bool may_wrap = counter.type == TYPE_I64 && step > 1 && ends[1]->known.high > INT64_MAX - step;
    const char *advance =
        may_wrap
            ? string_format(
                  printer->arena,
                  "sub.s64 ~d0, $0, #0;\nsetp.gt.u64 ~p0, ~d0, %lld;\nadd.s64 #0, #0, %lld;", step,
                  step)
            : string_format(printer->arena, "add.$T #0, #0, %lld;\nsetp.lt.$T ~p0, #0, $0;", step);
    put_line(printer, region, string_format(printer->arena, "%s\n@~p0 bra.uni %s;", advance, label),
             counter, &high);
    text_printf(text_of(printer, region), "end_%s:\n", label);
}

static void print_branch(Printer *printer, const Value *branch, Region *region) {
    const Control *control = branch->control;
    Operand condition = in_register(printer, branch->operands[0], region);
    FOR_EACH (Value *, join, control->merges)
        declare(printer, *join);
    const char *body = print_region(printer, control->body, &control->merges, 0);
    const char *otherwise = print_region(printer, control->otherwise, &control->merges, 1);
    int label = new_registers(&printer->registers, CLASS_LABEL, 1);
    Text *text = text_of(printer, region);
    text_printf(text, "\t@!%%p%d bra%s %s_%d;\n", condition.number,
                control->divergent ? "" : ".uni", *otherwise ? "else" : "end_if", label);
    text_append(text, body);
    if (*otherwise)
        text_printf(text, "\tbra.uni end_if_%d;\nelse_%d:\n", label, label);
    text_append(text, otherwise);
    text_printf(text, "end_if_%d:\n", label);
}

static void print_op(Printer *printer, Value *op, Region *region) {
    if (op->kind == VALUE_LOOP) {
        print_loop(printer, op->control, region);
    } else if (op->kind == VALUE_BRANCH) {
        print_branch(printer, op, region);
    } else if (op->kind == VALUE_FILTER) {
        Operand condition = in_register(printer, op->operands[0], region);
        text_printf(text_of(printer, region), "\t@!%%p%d bra.uni next_%d;\n", condition.number,
                    region->owner->id);
    } else {
        in_register(printer, op, region);
    }
    if (op_has(op, HAS_REGIONS))
        printer->outputs.items[region->depth].location = NULL;
}

static void print_parameters(Printer *printer, Text *text) {
    Unit *unit = printer->unit;
    for (int i = 0; i < unit->entry->tensor_maps.count; i++)
        text_printf(text, "\t.param .align 64 .b8 " TENSOR_MAP_FORMAT "[128]%s\n", i,
                    unit->entry->tensor_maps.items[i].tensor->name,
                    i + 1 < unit->entry->tensor_maps.count + printer->arguments.count ? "," : "");
    for (int i = 0; i < printer->arguments.count; i++) {
        Value *argument = printer->arguments.items[i];
        const Expr *expr = host_expr(unit, argument);
        const char *name = argument_name(printer, argument, i);
        VEC_PUSH(unit->arena, &unit->entry->arguments, expr);
        text_printf(text, "\t.param .%s %s%s", ptx_type(argument->type), name,
                    i + 1 < printer->arguments.count ? "," : "");
        if (strncmp(name, "derived", 7) == 0)
            text_printf(text, " // %s", expr_text(printer->arena, expr));
        text_append(text, "\n");
    }
}

void print_entry(Unit *unit) {
    Graph *graph = unit->threads;
    Entry *entry = unit->entry;
    Printer printer = {unit, graph->arena,
                       .printed = NEW_ARRAY(graph->arena, Printed, graph->value_count)};
    const char *body = print_region(&printer, graph->body, &(ValueList){0}, 0);
    Text text = {.arena = graph->arena};
    text_printf(&text, "%s.visible .entry %s(\n", text_string(&unit->data), entry->name);
    print_parameters(&printer, &text);
    text_printf(&text, ")\n.reqntid %d\n", entry->threads);
    text_append(&text, register_directive(unit));
    if (entry->cluster)
        text_printf(&text, ".explicitcluster\n.reqnctapercluster %d, 1, 1\n", entry->cluster);
    text_append(&text, "{\n");
    declare_registers(&text, &printer.registers);
    if (entry->shared_bytes && !entry->dynamic_shared_bytes)
        text_printf(&text, "\t.shared .align %d .b8 " STATIC_SHARED_NAME "[%d];\n",
                    shared_alignment(unit->plan->target), entry->shared_bytes);
    text_append(&text, "\n");
    entry->ptx =
        string_join(unit->arena, (const char *[]){text_string(&text), body, "\tret;\n}\n"}, 3);
}
