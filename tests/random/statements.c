/* Random statements and passes. */
#include "tests/random/writer.h"

enum { MOST_NESTING = 2, MOST_TENSORS = 40 };

void write_line(Writer *writer, const Scope *scope, const char *line) {
    text_printf(&writer->body, "%*s%s\n", 6 + 4 * scope->indent, "", line);
}

/* ---- Stores ---- */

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
    RandomTensor *tensor = add_tensor(writer, "scratch", unpacked(value.type));
    tensor->extents[tensor->rank++] = scope.axes[0].extent;
    text_printf(&writer->body, "  fill:\n    grid: {s: %s by 32}\n    body:\n      - %s[s] = %s\n",
                tensor->extents[0], tensor->name, value.text);
    writer->pass++;
}

/* ---- Locals ---- */

RandomLocal *new_local(Writer *writer, const Scope *scope, AxisSet axes, ScalarType type) {
    const RandomAxis *order[MOST_AXES];
    RandomLocal *local = NEW(writer->arena, RandomLocal);
    *local = (RandomLocal){.type = type, .axes = axes, .name = new_name(writer, "t")};
    local->rank = shuffled_axes(writer, scope, axes, order);
    Text text = {.arena = writer->arena};
    text_append(&text, local->name);
    for (int i = 0; i < local->rank; i++) {
        text_printf(&text, "%s%s%s", i ? ", " : "[", order[i]->name,
                    i + 1 == local->rank ? "]" : "");
        local->order[i] = (int)(order[i] - scope->axes);
    }
    local->text = text.data;
    return local;
}

RandomLocal *declare_as(Writer *writer, Scope *scope, AxisSet axes, Term value) {
    RandomLocal *local = new_local(writer, scope, axes, value.type);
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
    const char *sign = type_bytes(local->type) < 4 && local->type != TYPE_BOOL
                           ? "="
                           : compound_sign(writer, local->type);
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

/* Ends a loop's keys, now and then with a `while`. Most of those hold for a few iterations. */
static void start_body(Writer *writer, Scope *scope) {
    if (strays(writer, writer->focused ? 16 : 6)) {
        Scope scalar = *scope;
        scalar.tiles = 0;
        scalar.depth = 2;
        const RandomAxis *axis = &scope->axes[scope->axis_count - 1];
        const char *test = condition(writer, scalar);
        int steps = tape_choose(writer->tape, 4) * (axis->tile ? axis->tile : 1);
        write_line(writer, scope,
                   FORMAT(writer,
                          axis->tile ? "  while: first(%s) < %d or %s" : "  while: %s < %d or %s",
                          axis->name, steps, test));
    }
    write_line(writer, scope, "  do:");
    scope->indent++;
}

static void write_unrolled_head(Writer *writer, Scope *scope) {
    int tile = scope->volume <= 512 && tape_chance(writer->tape, 3)
                   ? 2 << tape_choose(writer->tape, 3)
                   : 0;
    int length = 1 + tape_choose(writer->tape, tile ? 3 * tile : 4);
    const char *name = new_name(writer, "a");
    write_line(
        writer, scope,
        FORMAT(writer, tile ? "- for: %s in %d by %d" : "- for: %s in %d", name, length, tile));
    write_line(writer, scope, "  unroll: true");
    scope->tiles |= (AxisSet)(tile != 0) << scope->axis_count;
    scope->axes[scope->axis_count++] = (RandomAxis){name, FORMAT(writer, "%d", length), tile, name};
    scope->tile_count += tile != 0;
    scope->volume *= tile ? tile : 1;
    scope->iterations *= length + tile;
    scope->steps *= 3;
    start_body(writer, scope);
}

void write_loop_head(Writer *writer, Scope *scope, bool tiled) {
    const char *range = add_axis(writer, scope, tiled, false);
    write_line(writer, scope,
               FORMAT(writer, "- for: %s in %s", scope->axes[scope->axis_count - 1].name, range));
    start_body(writer, scope);
}

static void loop(Writer *writer, Scope *scope) {
    if (writer->large || tape_chance(writer->tape, 2))
        declare_as(writer, scope, some_tiles(writer, scope), (Term){"0.0", TYPE_F32});
    Scope inner = *scope;
    if (!writer->products && tape_chance(writer->tape, 5))
        write_unrolled_head(writer, &inner);
    else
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

/* `count` is negative in every case, but the compiler cannot know that. */
static void check(Writer *writer, Scope *scope) {
    Scope inner = *scope;
    inner.tiles = some_tiles(writer, scope);
    if (tape_chance(writer->tape, 2))
        write_line(writer, scope,
                   FORMAT(writer, "- assert: count < 0 or %s", condition(writer, inner)));
    else
        write_line(writer, scope,
                   FORMAT(writer, "- print: %s if count > 0", any_term(writer, inner).text));
    store(writer, scope);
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
        else if (writer->shared && tape_chance(writer->tape, 3) &&
                 (unpacked(writer->shared->type) == writer->shared->type ||
                  has_room_for_packed(&scope)))
            store_shared(writer, &scope);
        else if (has_room_for_packed(&scope) && tape_chance(writer->tape, 16))
            store_packed(writer, &scope);
        else if (scope.volume <= 2048 && tape_chance(writer->tape, 16))
            write_top_few(writer, &scope);
        else if (tape_chance(writer->tape, 32))
            check(writer, &scope);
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
        if (strays(writer, 8))
            store_value(writer, inner, along_local(writer, inner, local));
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
    if (strays(writer, writer->focused ? 24 : 6))
        start_shared(writer, &scope);
    write_statements(writer, scope);
    const RandomTensor *shared = writer->shared;
    if (shared) {
        scope.tiles = some_tiles(writer, &scope);
        store_value(writer, scope, load_shared(writer, scope));
        text_printf(&writer->body, "    shared:\n      %s: %s[%s%s%s]\n", shared->name,
                    element_name(shared->type), shared->extents[0], shared->rank > 1 ? ", " : "",
                    shared->rank > 1 ? shared->extents[1] : "");
    }
    writer->shared = NULL;
    writer->pass++;
}

void write_passes(Writer *writer) {
    if (!writer->focused && tape_chance(writer->tape, 8))
        fill_scratch(writer);
    do
        write_pass(writer);
    while (writer->pass < 3 && tape_chance(writer->tape, writer->focused ? 24 : 8));
}
