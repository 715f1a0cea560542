/* Random terms that look along a tile, or into a table. */
#include "tests/random/writer.h"

/* A larger tile would take too long, or too much shared memory. */
enum { MOST_GATHERED = 4096, MOST_SCANNED = 16384 };

static Term scan_of(Writer *writer, Scope scope, Term term) {
    static const char *const names[] = {"cumsum", "sort", "argsort", "cummax",
                                        "cummin", "scan", "cumsum"};
    const RandomAxis *order[MOST_AXES];
    int64_t volume = 1;
    int count = shuffled_axes(writer, &scope, scope.tiles, order);
    for (int i = 0; i < count; i++)
        volume *= order[i]->tile;
    if (!count || volume > MOST_SCANNED)
        return term;
    const char *name = PICK(writer, names);
    ScalarType type = type_promoted(term.type);
    if (strcmp(name, "scan") == 0) {
        Term factor = any_term(writer, scope);
        term.text = FORMAT(writer, type_is_float(type) ? "tanh(%s(%s)), %s" : "%s(%s), %s",
                           type_name(type), factor.text, term.text);
    }
    return (Term){FORMAT(writer, "%s[%s](%s)", name, order[0]->name, term.text),
                  strcmp(name, "argsort") == 0 ? TYPE_I64 : type};
}

Term scan_term(Writer *writer, Scope scope) {
    return scan_of(writer, scope, any_term(writer, scope));
}

/* Mostly one of the axis's present values, in each of the forms that the compiler tells apart. */
static const char *position_along(Writer *writer, Scope scope, int index) {
    static const char *const moves[] = {"%s",     "%s",     "%s - 1",  "%s + 2",
                                        "%s ^ 1", "%s ^ 4", "%s ^ 32", "%s / 2 * 2"};
    const RandomAxis *axis = &scope.axes[index], *other = any_axis(writer, &scope);
    const char *name = axis->name;
    int kind = tape_choose(writer->tape, 8);
    if (kind < 3 && scope.tiles >> index & 1)
        return FORMAT(writer, PICK(writer, moves), name);
    if (kind < 5 && other)
        return FORMAT(writer,
                      other->tile ? "first(%s) + %d * (%s - first(%s))" : "first(%s) + %d * %s",
                      name, 1 + tape_chance(writer->tape, 4), other->name, other->name);
    if (kind == 5)
        return FORMAT(writer, "last(%s)", name);
    if (kind < 7)
        return FORMAT(writer, "first(%s) + %d", name, tape_choose(writer->tape, axis->tile + 1));
    scope.depth = -1;
    return FORMAT(writer, "first(%s) + i64(%s) %% %d", name, integer_term(writer, scope).text,
                  axis->tile + 1);
}

static Term gather_from(Writer *writer, Scope scope, const RandomLocal *local) {
    int64_t volume = 1;
    for (int i = 0; i < local->rank; i++)
        volume *= scope.axes[local->order[i]].tile;
    if (volume > MOST_GATHERED)
        return any_load(writer, scope);
    writer->gathers_locals = true;
    Text text = {.arena = writer->arena};
    text_append(&text, local->name);
    for (int i = 0; i < local->rank; i++)
        text_printf(&text, "%s%s%s", i ? ", " : "[", position_along(writer, scope, local->order[i]),
                    i + 1 == local->rank ? "]" : "");
    return (Term){text.data, local->type};
}

Term gather_term(Writer *writer, Scope scope) {
    return scope.local_count
               ? gather_from(writer, scope,
                             scope.locals[tape_choose(writer->tape, scope.local_count)])
               : any_load(writer, scope);
}

Term along_local(Writer *writer, Scope scope, const RandomLocal *local) {
    return tape_chance(writer->tape, 2) ? gather_from(writer, scope, local)
                                        : scan_of(writer, scope, (Term){local->text, local->type});
}

void write_top_few(Writer *writer, Scope *scope) {
    Scope inner = *scope;
    const RandomAxis *order[MOST_AXES];
    inner.tiles = some_tiles(writer, scope);
    Term term = any_term(writer, inner);
    if (!shuffled_axes(writer, &inner, inner.tiles, order)) {
        store_value(writer, inner, term);
        return;
    }
    const char *along = order[0]->name, *rank = new_name(writer, "a");
    bool ranks = tape_chance(writer->tape, 2);
    const RandomLocal *local =
        new_local(writer, &inner, inner.tiles, ranks ? TYPE_I64 : type_promoted(term.type));
    write_line(
        writer, scope,
        FORMAT(writer, "- %s = %ssort[%s](%s)", local->text, ranks ? "arg" : "", along, term.text));
    int few = 1 + tape_choose(writer->tape, order[0]->tile / 2 + 1),
        kind = tape_choose(writer->tape, 4);
    Term read = {
        FORMAT(writer, "where(%s < first(%s) + %d, %s, 1)", along, along, few, local->text),
        local->type};
    if (kind) {
        Text text = {.arena = writer->arena};
        for (int i = 0; i < local->rank; i++) {
            const char *name = inner.axes[local->order[i]].name;
            text_printf(&text, name == along ? "%sfirst(%s) + %s" : "%s%s", i ? ", " : "", name,
                        rank);
        }
        int tile = 1 << tape_choose(writer->tape, 4);
        read.text = FORMAT(writer, kind == 1 ? "%s in %d" : "%s in %d by %d", rank,
                           few < 12 ? few : 12, tile);
        read.text = FORMAT(writer, "sum[%s](%s[%s] * i32(%s + 1))", read.text, local->name,
                           text.data, rank);
    }
    store_value(writer, inner, read);
}

static const char *table_row(Writer *writer, int length, int kind) {
    static const int spans[] = {16, 256, 70000};
    Text text = {.arena = writer->arena};
    for (int i = 0; i < length; i++) {
        int span = spans[kind % COUNT_OF(spans)],
            value = tape_choose(writer->tape, span) - kind % 2 * span / 2;
        text_printf(&text, kind < 2 * COUNT_OF(spans) ? "%s%d" : "%s%d.25", i ? ", " : "[", value);
    }
    return FORMAT(writer, "%s]", text.data);
}

Term lookup_term(Writer *writer, Scope scope) {
    static const int lengths[] = {16, 4, 8, 1, 9, 21};
    int length = PICK(writer, lengths), kind = tape_choose(writer->tape, 8);
    const char *entries = table_row(writer, length, kind);
    const char *index = FORMAT(writer, "%s %% %d", integer_term(writer, scope).text, length + 1);
    if (tape_chance(writer->tape, 4)) {
        entries = FORMAT(writer, "[%s, %s]", entries, table_row(writer, length, kind));
        index = FORMAT(writer, "%s %% 3, %s", subscript(writer, scope, any_axis(writer, &scope)),
                       index);
    }
    const char *name = add_define(writer, "", entries, TYPE_COUNT);
    ScalarType type = any_type(writer);
    return (Term){FORMAT(writer, "%s(%s[%s])", type_name(type), name, index), type};
}
