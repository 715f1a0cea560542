/* Random terms that look along a tile, or into a table. */
#include "tests/random/writer.h"

Term scan_term(Writer *writer, Scope scope) {
    static const char *const names[] = {"cumsum", "sort", "argsort", "cummax",
                                        "cummin", "scan", "cumsum"};
    const RandomAxis *order[MOST_AXES];
    int64_t volume = 1;
    int count = shuffled_axes(writer, &scope, scope.tiles, order);
    for (int i = 0; i < count; i++)
        volume *= order[i]->tile;
    Term term = any_term(writer, scope);
    if (!count || volume > 4096)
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

/* Mostly one of the axis's present values, in each of the forms that the compiler tells apart. */
static const char *position_along(Writer *writer, Scope scope, int index) {
    static const char *const moves[] = {"%s", "%s", "%s - 1", "%s + 2", "%s ^ 1", "%s / 2 * 2"};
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

Term gather_term(Writer *writer, Scope scope) {
    if (!scope.local_count)
        return any_load(writer, scope);
    const RandomLocal *local = scope.locals[tape_choose(writer->tape, scope.local_count)];
    int64_t volume = 1;
    for (int i = 0; i < local->rank; i++)
        volume *= scope.axes[local->order[i]].tile;
    if (volume > 4096) /* it might not fit in shared memory */
        return any_load(writer, scope);
    Text text = {.arena = writer->arena};
    text_append(&text, local->name);
    for (int i = 0; i < local->rank; i++)
        text_printf(&text, "%s%s%s", i ? ", " : "[", position_along(writer, scope, local->order[i]),
                    i + 1 == local->rank ? "]" : "");
    return (Term){text.data, local->type};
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
