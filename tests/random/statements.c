/* Random statements and passes. */
#include "tests/random/writer.h"

enum { MOST_NESTING = 2, MOST_TENSORS = 40 };

void write_line(Writer *writer, const Scope *scope, const char *line) {
    text_printf(&writer->body, "%*s%s\n", 6 + 4 * scope->indent, "", line);
}

static const char *maybe_if(Writer *writer, Scope scope) {
    scope.depth = 1;
    return tape_chance(writer->tape, 6) ? FORMAT(writer, " if %s", condition(writer, scope)) : "";
}

/* With a cast only where the format asks for one. */
static const char *stored_as(Writer *writer, Term value, ScalarType type) {
    bool needs_cast = type == TYPE_BOOL || (type_is_float(value.type) && !type_is_float(type));
    return needs_cast ? term_as(writer, value, type) : value.text;
}

/* ---- Stores ---- */

/* Whether a value has a reduction in it, or a local that might hold one. */
static bool may_reduce(const char *text) {
    for (const char *at = text; (at = strchr(at, 't')); at++) {
        if (at[1] >= '0' && at[1] <= '9')
            return true;
    }
    return strstr(text, "](") != NULL;
}

/* Each position of every axis in scope gets an element of its own, so that nothing is hidden. */
void store_value(Writer *writer, Scope scope, Term value) {
    static const ScalarType atomic_types[] = {TYPE_F32, TYPE_I32, TYPE_U64,
                                              TYPE_F64, TYPE_F16, TYPE_BF16};
    int kind = tape_choose(writer->tape, 12);
    bool atomic = kind >= 10;
    ScalarType type = kind < 6 ? value.type : kind < 9 ? any_type(writer) : TYPE_COUNT;
    type = atomic ? PICK(writer, atomic_types) : type;
    const RandomAxis *order[MOST_AXES] = {NULL};
    int count = shuffled_axes(writer, &scope, (1U << scope.axis_count) - 1, order);
    RandomTensor shape = {0};
    Text subscripts = {.arena = writer->arena};
    int own_axes = 0;
    for (int i = 0; i < count; i++) {
        if (atomic && tape_chance(writer->tape, 2))
            continue;
        /* Blocks may store to one element, but not each its own part of a reduction. */
        int index = (int)(order[i] - scope.axes);
        bool apart = index < scope.grid_rank && !atomic && may_reduce(value.text);
        const char *text = order[i]->tile && !(scope.tiles >> index & 1)
                               ? FORMAT(writer, "first(%s)", order[i]->name)
                           : apart ? order[i]->index
                                   : subscript(writer, scope, order[i]);
        own_axes += index < scope.grid_rank && text == order[i]->index;
        text_printf(&subscripts, "%s%s", shape.rank ? ", " : "", text);
        shape.extents[shape.rank++] = order[i]->extent;
    }
    const char *test = maybe_if(writer, scope);
    RandomTensor *tensor = add_tensor(writer, atomic ? "inout" : "out", type);
    memcpy((void *)tensor->extents, (const void *)shape.extents, sizeof shape.extents);
    tensor->extents[0] = shape.rank ? shape.extents[0] : "1";
    tensor->rank = shape.rank ? shape.rank : 1;
    choose_strides(writer, tensor);
    choose_alias(writer, &scope, tensor, own_axes == scope.grid_rank ? subscripts.data : NULL);
    const char *access = element_of(writer, tensor, shape.rank ? subscripts.data : "0");
    Term target = select_field(writer, scope, tensor, access);
    write_line(writer, &scope,
               FORMAT(writer, atomic ? "- atomic %s += %s%s" : "- %s = %s%s", target.text,
                      stored_as(writer, value, target.type), test));
}

static void store(Writer *writer, Scope *scope) {
    Scope inner = *scope;
    inner.tiles = some_tiles(writer, scope);
    store_value(writer, inner, any_term(writer, inner));
}

/* Fills all of a scratch tensor, so that a later pass may read any of it. */
static void fill_scratch(Writer *writer) {
    Scope scope = {.volume = 1, .iterations = 1, .steps = 4, .depth = 2};
    scope.axes[scope.axis_count++] = (RandomAxis){"s", PICK(writer, dim_names), 32, "s"};
    scope.tiles = 1;
    scope.volume = scope.iterations = 64;
    scope.grid_rank = 1;
    Term value = any_term(writer, scope);
    RandomTensor *tensor = add_tensor(writer, "scratch", value.type);
    tensor->extents[tensor->rank++] = scope.axes[0].extent;
    text_printf(&writer->body, "  fill:\n    grid: {s: %s by 32}\n    body:\n      - %s[s] = %s\n",
                tensor->extents[0], tensor->name, value.text);
    writer->pass++;
}

static RandomTensor *add_owned(Writer *writer, const Scope *scope, const char *kind,
                               ScalarType type) {
    RandomTensor *tensor = add_tensor(writer, kind, type);
    for (; tensor->rank < scope->grid_rank; tensor->rank++)
        tensor->extents[tensor->rank] = scope->axes[tensor->rank].extent;
    tensor->extents[tensor->rank++] = "16";
    tensor->owned = true;
    return tensor;
}

/* A store to the block's own part of a tensor that later statements may load, or store again. */
static void store_owned(Writer *writer, Scope *scope) {
    RandomTensor *tensor = NULL;
    FOR_EACH (RandomTensor *, other, writer->tensors)
        tensor = (*other)->owned && (*other)->pass == writer->pass ? *other : tensor;
    if (!tensor) {
        ScalarType type = any_type(writer);
        RandomTensor *twin =
            tape_chance(writer->tape, 2) ? add_owned(writer, scope, "in", type) : NULL;
        tensor = add_owned(writer, scope, "inout", type);
        tensor->aliases = twin;
    }
    Scope inner = *scope;
    int last = scope->axis_count > scope->grid_rank ? scope->axis_count - 1 : -1;
    inner.tiles =
        some_tiles(writer, scope) & (((1U << scope->grid_rank) - 1) | (last < 0 ? 0 : 1U << last));
    bool along = last >= 0 && (!scope->axes[last].tile || inner.tiles >> last & 1);
    Term value = any_term(writer, inner);
    const char *access = owned_access(writer, inner, tensor, along ? &scope->axes[last] : NULL);
    const char *sign = tensor->type != TYPE_BOOL && tape_chance(writer->tape, 3) ? "+=" : "=";
    write_line(writer, scope,
               FORMAT(writer, "- %s %s %s", access, sign, stored_as(writer, value, tensor->type)));
}

/* ---- Locals ---- */

RandomLocal *declare_as(Writer *writer, Scope *scope, AxisSet axes, Term value) {
    const RandomAxis *order[MOST_AXES];
    int count = shuffled_axes(writer, scope, axes, order);
    Text text = {.arena = writer->arena};
    text_append(&text, new_name(writer, "t"));
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%s%s", i ? ", " : "[", order[i]->name, i + 1 == count ? "]" : "");
    RandomLocal *local = NEW(writer->arena, RandomLocal);
    *local = (RandomLocal){text.data, value.type, axes};
    scope->locals[scope->local_count++] = local;
    write_line(writer, scope, FORMAT(writer, "- %s = %s", local->text, value.text));
    return local;
}

static void declare(Writer *writer, Scope *scope) {
    Scope inner = *scope;
    inner.tiles = some_tiles(writer, scope);
    declare_as(writer, scope, inner.tiles, any_term(writer, inner));
}

static void assign(Writer *writer, Scope *scope) {
    static const char *const operators[] = {"+=", "=", "+=", "-=", "*="};
    if (!scope->local_count) {
        declare(writer, scope);
        return;
    }
    const RandomLocal *local = scope->locals[tape_choose(writer->tape, scope->local_count)];
    Scope inner = *scope;
    inner.tiles = local->axes;
    int last = scope->axis_count - 1;
    bool sums = last >= 0 && scope->axes[last].tile && !(local->axes >> last & 1) &&
                (writer->large || tape_chance(writer->tape, 2));
    inner.depth -= sums;
    Term value = sums ? product(writer, inner, last) : any_term(writer, inner);
    const char *sign = type_bytes(local->type) < 4 ? "=" : PICK(writer, operators);
    const char *test = maybe_if(writer, inner);
    write_line(writer, scope,
               FORMAT(writer, "- %s %s %s%s", local->text, sign,
                      term_as(writer, value, local->type), test));
}

/* ---- Control ---- */

static void write_statements(Writer *writer, Scope scope);

static void write_nested(Writer *writer, Scope scope, const char *key) {
    write_line(writer, &scope, key);
    scope.indent++;
    write_statements(writer, scope);
}

void write_loop_head(Writer *writer, Scope *scope, bool tiled) {
    const char *range = add_axis(writer, scope, tiled, false);
    write_line(writer, scope,
               FORMAT(writer, "- for: %s in %s", scope->axes[scope->axis_count - 1].name, range));
    write_line(writer, scope, "  do:");
    scope->indent++;
}

static void loop(Writer *writer, Scope *scope) {
    if (writer->large || tape_chance(writer->tape, 2))
        declare_as(writer, scope, some_tiles(writer, scope), (Term){"0.0", TYPE_F32});
    Scope inner = *scope;
    write_loop_head(writer, &inner, !tape_chance(writer->tape, 3));
    write_statements(writer, inner);
}

/* One of the shapes that kernels with dots take, where the scope has room for it. */
static void use_dots(Writer *writer, Scope *scope) {
    int kind =
        writer->cluster > 1 && !tape_chance(writer->tape, 2) ? 0 : tape_choose(writer->tape, 3);
    bool small = scope->volume <= (writer->large ? 8192 : 2048);
    if (scope->tile_count != 2)
        store(writer, scope);
    else if (kind == 2 && small && scope->axis_count == 2)
        write_online_softmax(writer, scope);
    else if (kind == 1 && small)
        write_softmax(writer, scope);
    else
        write_accumulation(writer, scope);
}

/* All the fields of a tile of records, as a window would serve them. `part` shares out the array,
 * which is as long as its range or somewhat shorter. */
static const char *whole_records(Writer *writer, Scope scope, const char *part, int run) {
    RandomTensor *tensor = new_input(writer, TYPE_COUNT);
    Text subscripts = {.arena = writer->arena};
    int rank = 0;
    for (int i = 0; i < scope.axis_count; i++) {
        const RandomAxis *axis = &scope.axes[i];
        bool last = i + 1 == scope.axis_count;
        if (!last && (tape_chance(writer->tape, 4) || (axis->tile && !(scope.tiles >> i & 1))))
            continue;
        Scope own = scope;
        own.tiles &= 1U << i;
        text_printf(&subscripts, "%s%s", rank ? ", " : "", subscript(writer, own, axis));
        tensor->extents[rank++] = axis->extent;
    }
    tensor->rank = rank;
    const char *record = FORMAT(writer, "%s[%s]", tensor->name, subscripts.data);
    const char *i = new_name(writer, "a");
    int shift = tape_choose(writer->tape, 6) / 5;
    return FORMAT(writer,
                  "(f32(%s.m0) * sum[%s in %d by %d](f32(%s.m1[%s * %d + %s + %d])) + f32(%s.m2))",
                  record, i, run, run, record, part, run, i, shift, record);
}

/* Stores what is made of them, or its sum, or its largest. */
static void read_records(Writer *writer, Scope *scope) {
    enum { FIELD_VOLUME = 16 };
    Scope inner = *scope;
    inner.volume *= FIELD_VOLUME / 4;
    inner.iterations *= FIELD_VOLUME;
    inner.depth = 1;
    const char *range = add_axis(writer, &inner, true, false), *part = new_name(writer, "a");
    const char *along = inner.axes[scope->axis_count].name;
    int run = 1 << tape_choose(writer->tape, 4), parts = 1;
    while (parts * run < writer->field_length)
        parts *= 2;
    const char *value = whole_records(writer, inner, part, run);
    value = FORMAT(writer, "%s * %s", value, term_as(writer, any_term(writer, inner), TYPE_F32));
    const char *reduction = tape_chance(writer->tape, 4) ? "max" : "sum";
    const char *binder = FORMAT(writer, "%s in %d by %d", part, parts, parts);
    if (tape_chance(writer->tape, 2)) {
        value = FORMAT(writer, "%s[%s in %s, %s](%s)", reduction, along, range, binder, value);
        store_value(writer, *scope, (Term){value, TYPE_F32});
        return;
    }
    write_line(writer, scope, FORMAT(writer, "- for: %s in %s", along, range));
    write_line(writer, scope, "  do:");
    inner.indent++;
    store_value(writer, inner,
                (Term){FORMAT(writer, "%s[%s](%s)", reduction, binder, value), TYPE_F32});
}

static void branch(Writer *writer, Scope *scope) {
    Scope scalar = *scope;
    scalar.tiles = 0;
    scalar.depth = 2;
    write_line(writer, scope, FORMAT(writer, "- if: %s", condition(writer, scalar)));
    write_nested(writer, *scope, "  then:");
    if (tape_chance(writer->tape, 2))
        write_nested(writer, *scope, "  else:");
}

static void write_statements(Writer *writer, Scope scope) {
    static void (*const kinds[])(Writer *, Scope *) = {store,       declare, store, assign, assign,
                                                       store_owned, loop,    loop,  branch};
    enum { PLAIN_KINDS = 6 };
    int outer = scope.local_count;
    for (bool more = true; more;) {
        int start = writer->tape->made.count, kind = tape_choose(writer->tape, COUNT_OF(kinds));
        if (scope.indent && outer &&
            (kind == 2 || (writer->large && kind < 2) || kind >= PLAIN_KINDS + 1))
            kind = kind == COUNT_OF(kinds) - 1 ? kind : 3;
        if ((kind >= PLAIN_KINDS && scope.indent >= MOST_NESTING) ||
            scope.local_count == MOST_LOCALS)
            kind = 0;
        if (writer->products && scope.local_count < MOST_LOCALS - 10 &&
            (writer->focused || tape_chance(writer->tape, 3)))
            use_dots(writer, &scope);
        else if (!writer->products && scope.volume <= 32 && scope.iterations <= 256 &&
                 tape_chance(writer->tape, 4))
            read_records(writer, &scope);
        else
            kinds[kind](writer, &scope);
        more = tape_choose(writer->tape, 5) >= 2 + (scope.indent || writer->large) &&
               writer->tensors.count < (writer->focused ? 4 : MOST_TENSORS / 3);
        tape_close_span(writer->tape, start);
    }
    for (int i = outer; i < scope.local_count; i++) {
        const RandomLocal *local = scope.locals[i];
        Scope inner = scope;
        inner.tiles = local->axes;
        inner.depth = 0;
        store_value(writer, inner, (Term){local->text, local->type});
    }
}

/* ---- Passes ---- */

static void write_pass(Writer *writer) {
    static const int lengths[] = {4, 3, 8, 1, 12, 16, 33};
    Scope scope = {.volume = 1,
                   .iterations = 1,
                   .steps = 1,
                   .depth = 1 + tape_choose(writer->tape, writer->large ? 2 : 3)};
    text_printf(&writer->body, "  pass%d:\n", writer->pass);
    scope.grid_rank = writer->products ? 1 + !strays(writer, writer->focused ? 5 : 3)
                                       : (1 + tape_choose(writer->tape, 6)) % 7 / 2;
    scope.grid_rank += writer->products && scope.grid_rank == 2 && writer->cluster <= 2 &&
                       tape_chance(writer->tape, 4);
    for (int i = 0; i < scope.grid_rank; i++) {
        bool tiled = writer->products ? i < 2 : !tape_chance(writer->tape, 4);
        const char *range = add_axis(writer, &scope, tiled, true);
        text_printf(&writer->body, "%s      %s: %s\n", i ? "" : "    grid:\n", scope.axes[i].name,
                    range);
    }
    if ((writer->products ? scope.grid_rank == 1 : tape_chance(writer->tape, 4)) &&
        scope.volume <= 256) {
        int length = PICK(writer, lengths) * (writer->large      ? 4
                                              : writer->products ? 2
                                                                 : 1),
            tile = 1;
        while (tile < length)
            tile *= 2;
        RandomAxis axis = {new_name(writer, "a"), FORMAT(writer, "%d", length), .tile = tile};
        axis.index = axis.name;
        text_printf(&writer->body, "    axes: {%s: %d}\n", axis.name, length);
        scope.tiles |= 1U << scope.axis_count;
        scope.axes[scope.axis_count++] = axis;
        scope.volume *= tile;
        scope.tile_count++;
        scope.iterations *= tile;
    }
    text_append(&writer->body, "    body:\n");
    write_statements(writer, scope);
    writer->pass++;
}

void write_passes(Writer *writer) {
    if (!writer->focused && tape_chance(writer->tape, 8))
        fill_scratch(writer);
    do
        write_pass(writer);
    while (writer->pass < 3 && tape_chance(writer->tape, writer->focused ? 24 : 8));
}
