/* Defines. The kernel and the evaluator share a front end, so a define that was expanded wrongly
 * would fool both. So each use is written two ways at once, between marks: as the body has it, and
 * spelt out for the reference. */
#include "tests/random/writer.h"

enum { OPEN = 1, OTHERWISE, CLOSE };

const char *two_ways(Writer *writer, const char *named, const char *plain) {
    return FORMAT(writer, "%c%s%c%s%c", OPEN, named, OTHERWISE, plain, CLOSE);
}

const char *spell(Arena *arena, const char *marked, bool plain) {
    Text text = {.arena = arena};
    int depth = 0, hidden_at = 0;
    for (; *marked; marked++) {
        depth += *marked == OPEN;
        if (*marked > CLOSE && !hidden_at)
            text_printf(&text, "%c", *marked);
        else if (*marked == (plain ? OPEN : OTHERWISE) && !hidden_at)
            hidden_at = depth;
        else if (*marked == (plain ? OTHERWISE : CLOSE) && hidden_at == depth)
            hidden_at = 0;
        depth -= *marked == CLOSE;
    }
    return text_string(&text);
}

static bool wants_define(Writer *writer) {
    return writer->has_defines && tape_chance(writer->tape, 6);
}

const char *add_define(Writer *writer, const char *arguments, const char *value, ScalarType type) {
    const char *name = new_name(writer, "d");
    RandomDefine define = {FORMAT(writer, "%s%s", name, arguments),
                           spell(writer->arena, value, false),
                           type == TYPE_COUNT ? NULL : FORMAT(writer, "%s(1)", type_name(type))};
    VEC_PUSH(writer->arena, &writer->defines, define);
    return name;
}

Term maybe_named(Writer *writer, Term term, Progress before) {
    /* The axes that a define declares are hidden from the defines that it uses. */
    if ((writer->progress.axes > before.axes && writer->progress.named > before.named) ||
        !wants_define(writer))
        return term;
    writer->progress.named++;
    return (Term){two_ways(writer, add_define(writer, "", term.text, term.type), term.text),
                  term.type};
}

/* The arguments take the names of params, which they must hide inside the define and only there. */
Term apply_form(Writer *writer, const char *form, Term a, Term b, ScalarType type) {
    const char *plain = FORMAT(writer, form, a.text, b.text);
    if (!wants_define(writer))
        return (Term){plain, type};
    const char *name = add_define(writer, "(alpha, M)", FORMAT(writer, form, "alpha", "M"), type);
    return (Term){two_ways(writer, FORMAT(writer, "%s(%s, %s)", name, a.text, b.text), plain),
                  type};
}

const char *apply_cast(Writer *writer, ScalarType type, Term term) {
    const char *plain = term_as(writer, term, type);
    if (!wants_define(writer))
        return plain;
    const char *named = add_define(writer, "", type_name(type), TYPE_COUNT);
    if (!tape_chance(writer->tape, 2))
        return two_ways(writer, FORMAT(writer, "%s(%s)", named, term.text), plain);
    const char *caller = add_define(writer, "(N, K)", "N(K)", type);
    return two_ways(writer, FORMAT(writer, "%s(%s, %s)", caller, named, term.text), plain);
}

const char *element_of(Writer *writer, const RandomTensor *tensor, const char *subscripts) {
    const char *plain = FORMAT(writer, "%s[%s]", tensor->name, subscripts);
    if (!wants_define(writer))
        return plain;
    Text list = {.arena = writer->arena};
    for (int i = 0; i < tensor->rank + tensor->table; i++)
        text_printf(&list, "%su%d", i ? ", " : "", i);
    const char *name = add_define(writer, FORMAT(writer, "(L, %s)", list.data),
                                  FORMAT(writer, "L[%s]", list.data), TYPE_COUNT);
    return two_ways(writer, FORMAT(writer, "%s(%s, %s)", name, tensor->name, subscripts), plain);
}
