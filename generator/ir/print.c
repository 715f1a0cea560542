/* Prints a graph, in the form that text.h describes. Values are numbered as they are printed, so
 * equal graphs give equal text. */
#include "generator/ir/fields.h"
#include "generator/ir/text.h"

#include <inttypes.h>

typedef struct Printer {
    Text *text;
    Graph *graph;
    bool with_locations;
    Map numbers; /* of the values and the objects so far */
    int values, objects;
    int depth;
    const Value *listed; /* the op of a region that is being printed */
} Printer;

static const int *number_of(const Printer *printer, const void *thing) {
    return map_get_bytes(&printer->numbers, (const void *)&thing, sizeof thing);
}

static int give_number(Printer *printer, const void *thing, int *count) {
    map_put_bytes(&printer->numbers, (const void *)&thing, sizeof thing,
                  arena_copy(printer->graph->arena, count, sizeof *count));
    return (*count)++;
}

/* Two axes may have one name in the spec. */
static void put_axis(const Printer *printer, Text *line, int axis) {
    const AxisTable *table = &printer->graph->axes;
    bool repeated = false;
    for (int i = 0; i < axis; i++)
        repeated |= strcmp(table->names[i], table->names[axis]) == 0;
    text_printf(line, repeated ? "%s.%d" : "%s", table->names[axis], axis);
}

static void put_axes(const Printer *printer, Text *line, AxisSet axes) {
    text_append(line, "[");
    for (int axis = 0, count = 0; axis < printer->graph->axes.count; axis++) {
        if (axes & only_axis(axis)) {
            text_append(line, count++ ? ", " : "");
            put_axis(printer, line, axis);
        }
    }
    text_append(line, "]");
}

static void put_bits(const Printer *printer, Text *line, const Bit *bits, int count) {
    text_append(line, "(");
    for (int i = 0; i < count; i++) {
        text_append(line, !i ? "" : " ");
        if (bits[i] != NO_BIT)
            put_axis(printer, line, bit_axis(bits[i]));
        text_printf(line, bits[i] == NO_BIT ? "-" : "^%d", bit_index(bits[i]));
    }
    text_append(line, ")");
}

static void put_layout(const Printer *printer, Text *line, const Layout *layout) {
    int count = MAX_THREAD_BITS;
    while (count && layout->thread[count - 1] == NO_BIT)
        count--;
    put_bits(printer, line, layout->thread, count);
}

/* ---- Operands ---- */

static void print_value(Printer *printer, Value *value);

static bool is_written_in_place(const Printer *printer, const Value *value) {
    if (value->kind != VALUE_PARAM)
        return is_constant(value);
    Known known = infer_known(printer->graph, value);
    return memcmp(&known, &value->known, sizeof known) == 0 || number_of(printer, value);
}

/* A pure value that is new gets a line of its own first. */
static void put_operand(Printer *printer, Text *line, Value *value) {
    if (!is_written_in_place(printer, value) && !number_of(printer, value))
        print_value(printer, value);
    if (value->kind == VALUE_PARAM)
        text_printf(line, "$%s", value->param->name);
    else if (!is_constant(value))
        text_printf(line, "%%%d", *number_of(printer, value));
    else if (value->type == TYPE_BOOL)
        text_append(line, value->constant.integer ? "true" : "false");
    else if (type_is_float(value->type))
        text_printf(line, type_bits(value->type) == 64 ? "%.17g:%s" : "%.9g:%s",
                    value->constant.real, type_name(value->type));
    else
        text_printf(line, "%" PRId64 ":%s", value->constant.integer, type_name(value->type));
}

static void put_operands(Printer *printer, Text *line, Value *const *operands, int count) {
    for (int i = 0; i < count; i++) {
        text_append(line, i ? ", " : " ");
        put_operand(printer, line, operands[i]);
    }
}

/* ---- Attributes ---- */

static int put_members(Printer *printer, Text *line, const Member *members, const void *base,
                       int count);

static void put_struct(Printer *printer, Text *line, const Class *class, const void *base) {
    text_append(line, put_members(printer, line, class->members, base, 0) ? "}" : " {}");
}

static void put_object(Printer *printer, Text *line, const Class *class, const void *object) {
    const int *number = number_of(printer, object);
    if (number) {
        text_printf(line, "#%d", *number);
        return;
    }
    /* The pure values that it mentions come first, and may have objects of their own. */
    Text members = {.arena = line->arena};
    put_struct(printer, &members, class, object);
    text_printf(line, "#%d%s", give_number(printer, object, &printer->objects),
                text_string(&members));
}

static void put_integers(Text *line, const Member *member, const char *at) {
    size_t count = member->bytes / member->width;
    int64_t numbers[MOST_INTEGERS] = {0};
    for (size_t i = 0; i < count; i++, at += member->width)
        numbers[i] = member->width == 1   ? *(const uint8_t *)at
                     : member->width == 4 ? *(const int32_t *)at
                                          : *(const int64_t *)at;
    bool is_list = count > 1;
    while (!numbers[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        text_printf(line, "%s%" PRId64, i ? " " : is_list ? "(" : "", numbers[i]);
    text_append(line, is_list ? ")" : "");
}

static void put_quoted(Text *line, const char *string) {
    text_append(line, "\"");
    for (; *string; string++)
        text_printf(line, *string == '\n' ? "\\n" : "%c", *string);
    text_append(line, "\"");
}

static void put_list(Printer *printer, Text *line, const Member *member, const ObjectList *list) {
    text_append(line, "(");
    for (int i = 0; i < list->count; i++) {
        text_append(line, i ? " " : "");
        if (member->kind == AS_VALUES)
            put_operand(printer, line, list->items[i]);
        else
            put_object(printer, line, member->class, list->items[i]);
    }
    text_append(line, ")");
}

static void put_member(Printer *printer, Text *line, const Member *member, const void *at) {
    void *pointer = NULL;
    memcpy((void *)&pointer, at, member->bytes < sizeof pointer ? 0 : sizeof pointer);
    switch (member->kind) {
    case AS_BOOL: break;
    case AS_INTEGERS: put_integers(line, member, at); break;
    case AS_TEXT: put_quoted(line, pointer); break;
    case AS_TYPE: text_append(line, type_name(*(const ScalarType *)at)); break;
    case AS_OPERATION:
        text_append(line, operation_name(line->arena, *(const Operation *)at));
        break;
    case AS_SPACE: text_append(line, space_names[*(const MemorySpace *)at]); break;
    case AS_AXES: put_axes(printer, line, *(const AxisSet *)at); break;
    case AS_BITS:
        put_bits(printer, line, ((const Bits *)at)->items, ((const Bits *)at)->count);
        break;
    case AS_LAYOUT: put_layout(printer, line, at); break;
    case AS_LAYOUT_POINTER: put_layout(printer, line, pointer); break;
    case AS_VALUE: put_operand(printer, line, pointer); break;
    case AS_PARAM: text_append(line, ((const Param *)pointer)->name); break;
    case AS_MATRIX_INSTRUCTION: {
        const MatrixInstruction *instruction = pointer;
        text_append(line, instruction->mnemonic);
        break;
    }
    case AS_MMA_ENGINE: text_append(line, ((const MmaEngine *)pointer)->name); break;
    case AS_COPY_ENGINE: text_append(line, ((const CopyEngine *)pointer)->name); break;
    case AS_STRUCT: line->length--, put_struct(printer, line, member->class, at); break;
    case AS_OBJECT: put_object(printer, line, member->class, pointer); break;
    case AS_VALUES:
    case AS_OBJECTS: put_list(printer, line, member, at); break;
    }
}

static bool is_empty(const Member *member, const char *at) {
    if (member->kind == AS_BITS)
        return !((const Bits *)at)->count;
    if (member->kind == AS_VALUES || member->kind == AS_OBJECTS)
        return !((const ObjectList *)at)->count;
    for (size_t i = 0; i < member->bytes; i++) {
        if (at[i])
            return false;
    }
    return !member->always;
}

static int start_member(Text *line, const char *name, int count) {
    text_printf(line, "%s%s", count ? ", " : " {", name);
    return count + 1;
}

/* Leaves the braces open, and gives the count of members in them. */
static int put_members(Printer *printer, Text *line, const Member *members, const void *base,
                       int count) {
    for (const Member *member = members; member->name; member++) {
        const char *at = (const char *)base + member->offset;
        if (is_empty(member, at) || (member->with_subscripts && !printer->graph->has_subscripts))
            continue;
        count = start_member(line, member->name, count);
        text_append(line, member->kind == AS_BOOL ? "" : " = ");
        put_member(printer, line, member, at);
    }
    return count;
}

static void put_attributes(Printer *printer, Text *line, const Value *op, const Value *result) {
    int count = 0;
    if (op->kind == VALUE_LOAD || op->kind == VALUE_INSTRUCTION)
        count = op->pinned ? start_member(line, op == printer->listed ? "pinned" : "lazy", count)
                           : count;
    if (op->kind == VALUE_HOST) {
        count = start_member(line, "operation = ", count);
        text_append(line, operation_name(line->arena, op->operation));
    }
    if (op_has(op, HAS_REGIONS))
        count = put_members(printer, line, control_class.members, op->control, count);
    else if (op->kind != VALUE_PARAM)
        count = put_members(printer, line, (const Member[]){*attribute_member(op->kind), {0}}, op,
                            count);
    count = put_members(printer, line, value_class.members, op, count);
    Known known = infer_known(printer->graph, result);
    if (!op_has(result, NO_RESULT) && memcmp(&known, &result->known, sizeof known) != 0) {
        count = start_member(line, "known = ", count);
        text_printf(line, "(%" PRId64 " %" PRId64 " %" PRId64 ")", result->known.low,
                    result->known.high, (int64_t)result->known.ones);
    }
    if (printer->with_locations && op->location && op->location->source) {
        count = start_member(line, "at = ", count);
        text_printf(line, "(%d %d)", op->location->line, op->location->column);
    }
    text_append(line, count ? "}" : "");
}

/* ---- Lines ---- */

static void put_line(Printer *printer, const char *line) {
    text_printf(printer->text, "%*s%s\n", printer->depth * 2, "", line);
}

static void print_region(Printer *printer, const Region *region, ValueList merges, int side);

static void print_regions(Printer *printer, const Value *op) {
    const Control *control = op->control;
    bool loops = op->kind == VALUE_LOOP;
    print_region(printer, control->body, control->merges, loops);
    if (control->otherwise && (control->otherwise->ops.count || control->merges.count)) {
        put_line(printer, "} otherwise {");
        print_region(printer, control->otherwise, control->merges, 1);
    }
    put_line(printer, "}");
    FOR_EACH (Value *const, merge, control->merges) {
        if (!loops || final_of(*merge))
            print_value(printer, loops ? final_of(*merge) : *merge);
    }
}

static void print_value(Printer *printer, Value *value) {
    Text rest = {.arena = printer->graph->arena}, line = rest;
    Value *result = value->kind == VALUE_LOOP ? value->control->counter : value;
    text_append(&rest, value->kind == VALUE_OPERATION ? operation_name(rest.arena, value->operation)
                                                      : op_table[value->kind].name);
    if (value->kind == VALUE_PARAM)
        text_printf(&rest, " %s", value->param->name);
    put_operands(printer, &rest, result->operands,
                 value->kind == VALUE_CARRIED ? 1 : result->count);
    if (value->kind == VALUE_LOOP) {
        text_printf(&rest, ", %" PRId64, result->constant.integer);
        FOR_EACH (Value *, merge, value->control->merges)
            put_operand(printer, &(Text){.arena = rest.arena}, (*merge)->operands[0]);
    }
    put_attributes(printer, &rest, value, result);
    bool named = !op_has(result, NO_RESULT);
    if (named)
        text_printf(&line, "%%%d: ", give_number(printer, result, &printer->values));
    if (named || result->type || result->axes)
        text_append(&line, type_name(result->type));
    if (result->axes)
        put_axes(printer, &line, result->axes);
    text_printf(&line, "%s%s%s",
                named         ? " = "
                : line.length ? ": "
                              : "",
                text_string(&rest), op_has(value, HAS_REGIONS) ? " {" : "");
    put_line(printer, text_string(&line));
    if (op_has(value, HAS_REGIONS))
        print_regions(printer, value);
}

static void print_region(Printer *printer, const Region *region, ValueList merges, int side) {
    Arena *arena = printer->graph->arena;
    bool loops = region->owner && region->owner->kind == VALUE_LOOP;
    printer->depth += region->owner != NULL;
    for (int i = 0; loops && i < merges.count; i++)
        print_value(printer, merges.items[i]);
    FOR_EACH (Value *const, op, region->ops) {
        Text line = {.arena = arena};
        if ((*op)->pinned && !number_of(printer, *op)) {
            printer->listed = *op;
            print_value(printer, *op);
        } else {
            put_operands(printer, &line, op, 1);
            put_line(printer, string_format(arena, "keep%s", text_string(&line)));
        }
    }
    /* A join names its own operands, but those are printed here. */
    Text line = {.arena = arena};
    for (int i = 0; i < merges.count; i++) {
        text_append(&line, i ? ", " : "yield ");
        put_operand(printer, &line, merges.items[i]->operands[side]);
    }
    if (loops && merges.count)
        put_line(printer, text_string(&line));
    printer->depth -= region->owner != NULL;
}

void print_graph(Text *text, Graph *graph, bool with_locations) {
    Printer printer = {text, graph, with_locations, .numbers.arena = graph->arena};
    text_append(text, "graph [");
    for (int axis = 0; axis < graph->axes.count; axis++) {
        text_append(text, axis ? ", " : "");
        put_axis(&printer, text, axis);
        text_printf(text, " = %d", 1 << graph->axes.bits[axis]);
        if (graph->axes.lengths[axis])
            text_printf(text, " of %" PRId64, graph->axes.lengths[axis]);
    }
    text_append(text, "]");
    text_append(text, put_members(&printer, text, graph_class.members, graph, 0) ? "}\n" : "\n");
    print_region(&printer, graph->body, (ValueList){0}, 0);
}
