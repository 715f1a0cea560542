/* Reads a graph from the text that text.h describes. Values are made as they are written, with no
 * simplification; verify.c says whether they make sense. */
#include "generator/ir/fields.h"
#include "generator/ir/text.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct Parser {
    Unit *unit;
    Graph *graph;
    const Engines *engines;
    const char *text, *at;
    Map named;      /* values and objects */
    ValueList open; /* the ops whose regions are being read */
    Value *closed;  /* the last of those to end */
    const char *fault;
    jmp_buf failure;
} Parser;

/* What a line says beside the members of its value. */
typedef struct Line {
    Value value;
    Control control;
    int64_t known[3], at[2];
    bool has_known, lazy;
} Line;

/* ---- Words ---- */

static _Noreturn void fail(Parser *parser, const char *what) {
    int line = 1;
    for (const char *at = parser->text; at < parser->at; at++)
        line += *at == '\n';
    parser->fault = string_format(parser->unit->arena, "line %d: %s, at `%.*s`", line, what,
                                  (int)strcspn(parser->at, "\n"), parser->at);
    longjmp(parser->failure, 1);
}

static char next_character(Parser *parser) {
    while (*parser->at == ' ')
        parser->at++;
    return *parser->at;
}

static bool accept(Parser *parser, const char *sign) {
    next_character(parser);
    size_t length = strlen(sign);
    bool found = strncmp(parser->at, sign, length) == 0;
    parser->at += found ? length : 0;
    return found;
}

static void expect(Parser *parser, const char *sign) {
    if (!accept(parser, sign))
        fail(parser, string_format(parser->graph->arena, "expected `%s`", sign));
}

static const char *read_word(Parser *parser) {
    next_character(parser);
    const char *start = parser->at;
    while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("_.%#+-", *parser->at)))
        parser->at++;
    if (parser->at == start)
        fail(parser, "expected a word");
    return string_slice(parser->graph->arena, start, (size_t)(parser->at - start));
}

static int64_t read_integer(Parser *parser) {
    char *end;
    int64_t number = strtoll(parser->at, &end, 10);
    if (end == parser->at)
        fail(parser, "expected a number");
    parser->at = end;
    return number;
}

/* One, or a list of at most `most` in brackets. */
static void read_integers(Parser *parser, int64_t *numbers, size_t most) {
    bool is_list = accept(parser, "(");
    size_t count = 0;
    do {
        if (count == most)
            fail(parser, "too many numbers");
        numbers[count++] = read_integer(parser);
    } while (is_list && !accept(parser, ")"));
}

static const char *read_quoted(Parser *parser) {
    Text text = {.arena = parser->graph->arena};
    for (expect(parser, "\""); *parser->at != '"'; parser->at++) {
        if (!*parser->at)
            fail(parser, "a string has no end");
        bool escaped = *parser->at == '\\' && parser->at[1] == 'n';
        text_append_bytes(&text, escaped ? "\n" : parser->at, 1);
        parser->at += escaped;
    }
    parser->at++;
    return text_string(&text);
}

/* ---- Names ---- */

static ScalarType read_type(Parser *parser) {
    ScalarType type = type_find(read_word(parser));
    if (type == TYPE_COUNT)
        fail(parser, "no such type");
    return type;
}

static Operation find_operation(Parser *parser, const char *name) {
    int operation = 0;
    while (operation < OP_COUNT &&
           strcmp(operation_name(parser->graph->arena, (Operation)operation), name) != 0)
        operation++;
    if (operation == OP_COUNT)
        fail(parser, "no such op");
    return (Operation)operation;
}

static const Param *read_param(Parser *parser) {
    const char *name = read_word(parser);
    const ParamList *lists[] = {&parser->unit->kernel->params,
                                &parser->unit->schedule->program.scratch,
                                &parser->unit->pass->shared};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        FOR_EACH (const Param *const, param, *lists[i]) {
            if (strcmp((*param)->name, name) == 0)
                return *param;
        }
    }
    fail(parser, "no such param");
}

static int read_axis(Parser *parser) {
    const char *name = read_word(parser);
    for (int axis = 0; axis < parser->graph->axes.count; axis++) {
        if (strcmp(parser->graph->axes.names[axis], name) == 0)
            return axis;
    }
    fail(parser, "no such axis");
}

static AxisSet read_axes(Parser *parser) {
    AxisSet axes = 0;
    for (expect(parser, "["); !accept(parser, "]"); accept(parser, ","))
        axes |= only_axis(read_axis(parser));
    return axes;
}

static Bits read_bits(Parser *parser, int most) {
    Bits bits = {0};
    for (expect(parser, "("); !accept(parser, ")");) {
        int axis = accept(parser, "-") ? -1 : read_axis(parser);
        int64_t index = axis >= 0 && accept(parser, "^") ? read_integer(parser) : 0;
        if (bits.count == most ||
            (axis >= 0 && (index < 0 || index >= parser->graph->axes.bits[axis])))
            fail(parser, "no such bit, or too many");
        bits_push(&bits, axis < 0 ? NO_BIT : make_bit(axis, (int)index));
    }
    return bits;
}

static Layout read_layout(Parser *parser) {
    Layout layout;
    memcpy(layout.thread, read_bits(parser, MAX_THREAD_BITS).items, sizeof layout.thread);
    return layout;
}

static Value *read_operand(Parser *parser) {
    Graph *graph = parser->graph;
    if (accept(parser, "$")) {
        const Param *param = read_param(parser);
        return pure_value(graph, (Value){VALUE_PARAM, param_type(param), .param = param});
    }
    const char *word = read_word(parser);
    if (*word == '%' && !map_get(&parser->named, word))
        fail(parser, "no such value");
    if (*word == '%')
        return map_get(&parser->named, word);
    if (!accept(parser, ":"))
        return boolean(graph, strcmp(word, "true") == 0);
    ScalarType type = read_type(parser);
    return type_is_float(type) ? real(graph, type, strtod(word, NULL))
                               : integer(graph, type, strtoll(word, NULL, 10));
}

/* ---- Attributes ---- */

static void read_struct(Parser *parser, const Class *class, void *base);

static void *read_object(Parser *parser, const Class *class) {
    const char *name = read_word(parser);
    void *object = map_get(&parser->named, name);
    if (!object) {
        object = arena_alloc(parser->graph->arena, class->bytes);
        map_put(&parser->named, name, object);
        read_struct(parser, class, object);
    }
    return object;
}

/* The index of a word in a list that ends with NULL, whose items are names or start with one. */
static int read_choice(Parser *parser, const void *const *list, bool are_names) {
    const char *word = read_word(parser);
    for (int i = 0; list[i]; i++) {
        if (strcmp(are_names ? list[i] : *(const char *const *)list[i], word) == 0)
            return i;
    }
    fail(parser, "no such name");
}

static const MatrixInstruction *read_matrix_instruction(Parser *parser) {
    const char *word = read_word(parser);
    for (int i = 0; i < matrix_instruction_count; i++) {
        if (strcmp(matrix_instructions[i].mnemonic, word) == 0)
            return &matrix_instructions[i];
    }
    fail(parser, "no such matrix instruction");
}

static void read_into_integers(Parser *parser, const Member *member, char *at) {
    int64_t numbers[MOST_INTEGERS] = {0};
    read_integers(parser, numbers, member->bytes / member->width);
    for (size_t i = 0; i < member->bytes / member->width; i++, at += member->width) {
        uint8_t byte = (uint8_t)numbers[i];
        int32_t word = (int32_t)numbers[i];
        memcpy(at,
               member->width == 1   ? (void *)&byte
               : member->width == 4 ? (void *)&word
                                    : &numbers[i],
               member->width);
    }
}

static void read_member(Parser *parser, const Member *member, void *at) {
    Arena *arena = parser->graph->arena;
    const Engines *engines = parser->engines;
    const void **pointer = at;
    if (member->kind != AS_BOOL)
        expect(parser, "=");
    switch (member->kind) {
    case AS_BOOL: *(bool *)at = true; break;
    case AS_INTEGERS: read_into_integers(parser, member, at); break;
    case AS_TEXT: *pointer = read_quoted(parser); break;
    case AS_TYPE: *(ScalarType *)at = read_type(parser); break;
    case AS_OPERATION: *(Operation *)at = find_operation(parser, read_word(parser)); break;
    case AS_SPACE:
        *(MemorySpace *)at =
            (MemorySpace)read_choice(parser, (const void *const *)space_names, true);
        break;
    case AS_AXES: *(AxisSet *)at = read_axes(parser); break;
    case AS_BITS: *(Bits *)at = read_bits(parser, MAX_TILE_BITS + MAX_THREAD_BITS); break;
    case AS_LAYOUT: *(Layout *)at = read_layout(parser); break;
    case AS_LAYOUT_POINTER:
        *pointer = arena_copy(arena, (Layout[]){read_layout(parser)}, sizeof(Layout));
        break;
    case AS_VALUE: *pointer = read_operand(parser); break;
    case AS_PARAM: *pointer = read_param(parser); break;
    case AS_MATRIX_INSTRUCTION: *pointer = read_matrix_instruction(parser); break;
    case AS_MMA_ENGINE:
        *pointer = engines->mma[read_choice(parser, (const void *const *)engines->mma, false)];
        break;
    case AS_COPY_ENGINE:
        *pointer = engines->copy[read_choice(parser, (const void *const *)engines->copy, false)];
        break;
    case AS_STRUCT: read_struct(parser, member->class, at); break;
    case AS_OBJECT: *pointer = read_object(parser, member->class); break;
    case AS_VALUES:
    case AS_OBJECTS:
        for (expect(parser, "("); !accept(parser, ")");) {
            void *item = member->kind == AS_VALUES ? read_operand(parser)
                                                   : read_object(parser, member->class);
            VEC_PUSH(arena, (ObjectList *)at, item);
        }
    }
}

static bool read_named_member(Parser *parser, const char *name, const Member *members, void *base) {
    for (const Member *member = members; member->name; member++) {
        if (strcmp(member->name, name) == 0) {
            read_member(parser, member, (char *)base + member->offset);
            return true;
        }
    }
    return false;
}

static void read_struct(Parser *parser, const Class *class, void *base) {
    for (expect(parser, "{"); !accept(parser, "}"); accept(parser, ",")) {
        if (!read_named_member(parser, read_word(parser), class->members, base))
            fail(parser, "no such member");
    }
}

static void read_attribute(Parser *parser, Line *line) {
    Value *value = &line->value;
    const char *name = read_word(parser);
    const Member own[] = {*attribute_member(value->kind),
                          {"pinned", AS_BOOL, .offset = offsetof(Value, pinned)},
                          {"operation", AS_OPERATION, .offset = offsetof(Value, operation)},
                          {0}};
    const Member others[] = {
        {"known", AS_INTEGERS, offsetof(Line, known), sizeof line->known, .width = sizeof(int64_t)},
        {"lazy", AS_BOOL, .offset = offsetof(Line, lazy)},
        {"at", AS_INTEGERS, offsetof(Line, at), sizeof line->at, .width = sizeof(int64_t)},
        {0}};
    line->has_known |= strcmp(name, "known") == 0;
    if (!read_named_member(parser, name, own + !own->name, value) &&
        !read_named_member(parser, name, value_class.members, value) &&
        !read_named_member(parser, name, others, line) &&
        !(op_has(value, HAS_REGIONS) &&
          read_named_member(parser, name, control_class.members, &line->control)))
        fail(parser, "no such attribute");
}

/* ---- Lines ---- */

static bool starts_attributes(Parser *parser) {
    return next_character(parser) == '{' && parser->at[1] != '\n';
}

static void read_op(Parser *parser, Line *line) {
    Value *value = &line->value;
    const char *name = read_word(parser);
    int kind = 0;
    while (kind < VALUE_KIND_COUNT && strcmp(op_table[kind].name, name) != 0)
        kind++;
    value->kind = kind < VALUE_KIND_COUNT ? (ValueKind)kind : VALUE_OPERATION;
    if (value->kind == VALUE_OPERATION)
        value->operation = find_operation(parser, name);
    if (value->kind == VALUE_PARAM)
        value->param = read_param(parser);
    ValueList operands = {0};
    while (!strchr("{\n", next_character(parser))) {
        if (value->kind == VALUE_LOOP && operands.count == 2) {
            value->constant.integer = read_integer(parser);
            break;
        }
        Value *operand = read_operand(parser);
        VEC_PUSH(parser->graph->arena, &operands, operand);
        accept(parser, ",");
    }
    value->operands = operands.items, value->count = operands.count;
    for (bool more = starts_attributes(parser) && accept(parser, "{"); more;
         more = !accept(parser, "}")) {
        read_attribute(parser, line);
        accept(parser, ",");
    }
}

/* Gives the op, or a loop's counter. */
static Value *open_regions(Parser *parser, const Line *line) {
    Graph *graph = parser->graph;
    const Value *pattern = &line->value;
    Value *op = pattern->kind == VALUE_LOOP
                    ? open_loop(graph, NULL, pattern->operands[0], pattern->operands[1],
                                pattern->constant.integer)
                : pattern->kind == VALUE_BRANCH ? open_branch(graph, pattern->operands[0])
                                                : open_control(graph, pattern->kind, NULL);
    copy_control(op->control, &line->control);
    op->role = pattern->role;
    expect(parser, "{");
    VEC_PUSH(graph->arena, &parser->open, op);
    return op->kind == VALUE_LOOP ? op->control->counter : op;
}

static Value *make_owned(Parser *parser, const Value *pattern) {
    Graph *graph = parser->graph;
    Value *first = pattern->operands[0], *value = NULL;
    Value *owner = pattern->kind == VALUE_CARRIED ? graph->current->owner : parser->closed;
    ValueKind kind = owner ? owner->kind : VALUE_KIND_COUNT;
    if (pattern->kind == VALUE_CARRIED && kind == VALUE_LOOP)
        value = add_carried(graph, owner, first, pattern->axes);
    if (pattern->kind == VALUE_FINAL && first->kind == VALUE_CARRIED &&
        first->scope->owner == owner)
        value = carry(graph, first, first->operands[1]);
    if (pattern->kind == VALUE_JOIN && kind == VALUE_BRANCH && first != pattern->operands[1])
        value = add_join(graph, owner, first, pattern->operands[1]);
    if (!value)
        fail(parser, "this has no loop or branch to belong to");
    value->axes = pattern->axes, value->layout = pattern->layout;
    if (pattern->kind != VALUE_JOIN)
        value->reducer = pattern->reducer;
    return value;
}

static Value *make_value(Parser *parser, Line *line) {
    Graph *graph = parser->graph;
    Value *pattern = &line->value;
    int least = pattern->kind == VALUE_LOOP        ? 2
                : pattern->kind == VALUE_CARRIED   ? 1
                : pattern->kind == VALUE_OPERATION ? operation_operands(pattern->operation)
                                                   : least_operands(pattern->kind);
    if (pattern->count < least)
        fail(parser, "too few operands");
    if (op_has(pattern, HAS_REGIONS))
        return open_regions(parser, line);
    if (op_has(pattern, OWNED))
        return make_owned(parser, pattern);
    if (pattern->kind == VALUE_SPECIAL && pattern->text)
        return special(graph, pattern->text, INT32_MAX);
    if (line->lazy)
        return detached_value(graph, *pattern);
    return pattern->pinned || !op_has(pattern, PURE) ? pinned_value(graph, *pattern)
                                                     : pure_value(graph, *pattern);
}

static void read_value(Parser *parser) {
    Graph *graph = parser->graph;
    Line line = {0};
    const char *start = parser->at, *name = *start == '%' ? read_word(parser) : NULL;
    if (name)
        expect(parser, ":");
    if (name || type_find(read_word(parser)) != TYPE_COUNT) {
        parser->at = name ? parser->at : start;
        line.value.type = read_type(parser);
        line.value.axes = *parser->at == '[' ? read_axes(parser) : 0;
        expect(parser, name ? "=" : ":");
    } else {
        parser->at = start;
    }
    read_op(parser, &line);
    Location location = {parser->unit->kernel->location.source, (int)line.at[0],
                         .column = (int)line.at[1]};
    graph->location = location.line ? arena_copy(graph->arena, &location, sizeof location) : NULL;
    Value *value = make_value(parser, &line);
    if (line.has_known)
        value->known = (Known){line.known[0], line.known[1], (uint64_t)line.known[2]};
    if (name)
        map_put(&parser->named, name, value);
}

static void read_yield(Parser *parser) {
    const Value *loop = parser->graph->current->owner;
    for (int i = 0; loop && i < loop->control->merges.count; i++) {
        Value *carried = loop->control->merges.items[i], *next = read_operand(parser);
        if (next->type != carried->type || (next->axes & ~carried->axes))
            fail(parser, "this is not of the carried value's type");
        carried->operands[1] = next;
        accept(parser, ",");
    }
}

static void read_line(Parser *parser) {
    Graph *graph = parser->graph;
    if (accept(parser, "}")) {
        if (!parser->open.count)
            fail(parser, "nothing is open");
        Value *op = VEC_LAST(parser->open);
        if (op->control->otherwise && accept(parser, "otherwise {")) {
            open_otherwise(graph, op);
        } else {
            close_control(graph, op);
            parser->closed = parser->open.items[--parser->open.count];
        }
    } else if (accept(parser, "yield ")) {
        read_yield(parser);
    } else if (accept(parser, "keep ")) {
        append_op(graph, graph->current, read_operand(parser));
    } else {
        read_value(parser);
    }
}

static void read_header(Parser *parser) {
    AxisTable *table = &parser->graph->axes;
    expect(parser, "graph");
    for (expect(parser, "["); !accept(parser, "]"); accept(parser, ",")) {
        const char *name = read_word(parser);
        expect(parser, "=");
        int64_t length = read_integer(parser);
        if (table->count == MAX_AXES || !is_power_of_two(length) || length > 1 << MAX_TILE_BITS)
            fail(parser, "too many axes, or a length that no tile has");
        int axis = add_axis(table, name, log2_of((uint64_t)length));
        table->lengths[axis] = accept(parser, "of") ? read_integer(parser) : 0;
    }
    if (starts_attributes(parser))
        read_struct(parser, &graph_class, parser->graph);
}

/* False at the end of the text. A comment runs from `;` to the end of its line. */
static bool find_line(Parser *parser) {
    while (next_character(parser) == '\n' || *parser->at == ';')
        parser->at += *parser->at == ';' ? strcspn(parser->at, "\n") : 1;
    return *parser->at;
}

static void end_line(Parser *parser) {
    if (!strchr("\n;", next_character(parser)))
        fail(parser, "expected the end of the line");
}

static void read_graph(Parser *parser) {
    find_line(parser);
    read_header(parser);
    for (end_line(parser); find_line(parser); end_line(parser))
        read_line(parser);
    if (parser->open.count)
        fail(parser, "a region has no end");
}

const char *parse_graph(Unit *unit, const Engines *engines, const char *text) {
    Parser *parser = NEW(unit->graph->arena, Parser);
    *parser = (Parser){unit, unit->graph, engines, text, text, .named.arena = unit->graph->arena};
    if (!setjmp(parser->failure))
        read_graph(parser);
    return parser->fault;
}
