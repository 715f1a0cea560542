/* Random expressions, each with the type that the format gives it. Functions are mostly kept inside
 * their domains: a result that is all NaN would agree with anything. */
#include "tests/random/writer.h"

static ScalarType common_type(ScalarType a, ScalarType b) {
    return type_promoted(a) > type_promoted(b) ? type_promoted(a) : type_promoted(b);
}

const char *term_as(Writer *writer, Term term, ScalarType type) {
    return term.type == type ? term.text : FORMAT(writer, "%s(%s)", type_name(type), term.text);
}

static Term leaf(Writer *writer, Scope scope) {
    static const Term scalars[] = {{"M", TYPE_I64},     {"K", TYPE_I64},    {"alpha", TYPE_F32},
                                   {"count", TYPE_I32}, {"beta", TYPE_F64}, {"mask", TYPE_U32},
                                   {"SMS", TYPE_I64}};
    int kind = tape_choose(writer->tape, 12);
    if (kind == 11 && scope.local_count && scope.depth >= 0)
        return gather_term(writer, scope);
    if (kind == 1)
        return PICK(writer, scalars);
    if (kind == 4 || (writer->indices && kind % 2))
        return (Term){FORMAT(writer, "i64(%s)", index_term(writer, &scope, 2 + writer->indices)),
                      TYPE_I64};
    if ((kind == 2 || kind == 3) && scope.axis_count) {
        int index = tape_choose(writer->tape, scope.axis_count);
        const RandomAxis *axis = &scope.axes[index];
        if (!axis->tile || scope.tiles >> index & 1)
            return (Term){axis->name, TYPE_I64};
        return (Term){FORMAT(writer, kind == 2 ? "first(%s)" : "last(%s)", axis->name), TYPE_I64};
    }
    for (int i = scope.local_count - 1 - kind % 2; kind >= 7 && i >= 0; i--) {
        RandomLocal *local = scope.locals[i];
        if (!(local->axes & ~scope.tiles))
            return (Term){local->text, local->type};
    }
    return any_load(writer, scope);
}

static Term real_term(Writer *writer, Scope scope) {
    Term term = any_term(writer, scope);
    if (type_is_float(term.type))
        return term;
    return (Term){FORMAT(writer, "(f32(%s %% 64) / 16)", term.text), TYPE_F32};
}

Term integer_term(Writer *writer, Scope scope) {
    static const ScalarType types[] = {TYPE_I32, TYPE_I64, TYPE_U8, TYPE_I16, TYPE_U32};
    Term term = any_term(writer, scope);
    if (type_is_integer(term.type))
        return term;
    ScalarType type = PICK(writer, types);
    return (Term){FORMAT(writer, "%s(%s * 8)", type_name(type), term.text), type};
}

const char *condition(Writer *writer, Scope scope) {
    static const char *const comparisons[] = {"<", ">", "<=", ">=", "!=", "=="};
    int kind = tape_choose(writer->tape, 8);
    scope.depth--;
    if (kind >= 3 && kind <= 5) {
        const char *a = index_term(writer, &scope, kind - 4),
                   *b = index_term(writer, &scope, kind == 5 ? 1 : 0);
        return FORMAT(writer, "(%s %s %s)", a, PICK(writer, comparisons), b);
    }
    if (kind >= 6 && scope.depth >= 0) {
        const char *a = condition(writer, scope), *b = condition(writer, scope);
        static const char *const forms[] = {"(%s and %s)", "(%s or not %s)", "(%s and %s)",
                                            "(%s != %s)", "where(count < 0, %s, %s)"};
        return FORMAT(writer, PICK(writer, forms), a, b);
    }
    Term a = any_term(writer, scope);
    const char *b = kind % 2 ? any_term(writer, scope).text : type_is_float(a.type) ? "0.25" : "1";
    return FORMAT(writer, "(%s %s %s)", a.text, PICK(writer, comparisons), b);
}

static Term arithmetic(Writer *writer, Scope scope) {
    static const char *const forms[] = {"(%s + %s)",  "(%s * %s)",      "(%s - %s)",
                                        "(%s + %s)",  "min(%s, %s)",    "max(%s, %s)",
                                        "(%s * -%s)", "(%s - abs(%s))", "(%s * sign(%s))"};
    Term a = any_term(writer, scope), b = any_term(writer, scope);
    return apply_form(writer, PICK(writer, forms), a, b, common_type(a.type, b.type));
}

static Term with_literal(Writer *writer, Scope scope) {
    static const char *const any[] = {"+ 1", "* 2", "* 3", "- 5", "/ 4",
                                      "/ 3", "* 0", "+ 0", "* 1"};
    static const char *const integer[] = {"% 8",    "% 5",    ">> 3",  "<< 4", "& 15",
                                          "| 0x80", "/ 1000", "<< 31", ">> 40"};
    Term a = any_term(writer, scope);
    bool bitwise = type_is_integer(a.type) && tape_chance(writer->tape, 2);
    const char *rest = bitwise ? PICK(writer, integer) : PICK(writer, any);
    return (Term){FORMAT(writer, "(%s %s)", a.text, rest), type_promoted(a.type)};
}

static Term integer_operation(Writer *writer, Scope scope) {
    static const char *const forms[] = {
        "(%s / %s)", "(%s %% %s)",    "ceil_div(%s, %s)",    "(%s & %s)",          "(%s | ~%s)",
        "(%s ^ %s)", "mulhi(%s, %s)", "(popcount(%s) + %s)", "(clz(%s) - ctz(%s))"};
    Term a = integer_term(writer, scope), b = integer_term(writer, scope);
    int kind = tape_choose(writer->tape, COUNT_OF(forms) + 5);
    if (kind < COUNT_OF(forms))
        return apply_form(writer, forms[kind], a, b, common_type(a.type, b.type));
    kind -= COUNT_OF(forms);
    if (kind == 3) {
        const char *index = subscript(writer, scope, any_axis(writer, &scope));
        return (Term){FORMAT(writer,
                             tape_chance(writer->tape, 2)
                                 ? "random_bits(u64(%s), u64(%s), %s)"
                                 : "random_bits(highest, u64(%s) + u64(%s), %s)",
                             a.text, b.text, index),
                      TYPE_U32};
    }
    if (kind == 4)
        return (Term){FORMAT(writer, "byte_perm(u32(%s), mask, u32(%s))", a.text, b.text),
                      TYPE_U32};
    if (kind == 2)
        return (Term){FORMAT(writer, "dot4(i32(%s), u32(%s))", a.text, b.text), TYPE_I32};
    return (Term){FORMAT(writer, kind == 0 ? "(%s << (%s %% 40))" : "(%s >> %s)", a.text, b.text),
                  type_promoted(a.type)};
}

static Term function(Writer *writer, Scope scope) {
    static const char *const unary[] = {"exp(min(%s, 4))",
                                        "exp2(-abs(%s))",
                                        "log(abs(%s) + 0.5)",
                                        "log2(abs(%s) + 1)",
                                        "sqrt(abs(%s))",
                                        "rsqrt(abs(%s) + 0.25)",
                                        "sin(%s)",
                                        "cos(%s)",
                                        "tanh(%s)",
                                        "erf(%s)",
                                        "floor(%s * 4)",
                                        "ceil(%s)",
                                        "round(%s * 3)",
                                        "log1p(abs(%s))",
                                        "expm1(min(%s, 4))",
                                        "tan(%s)",
                                        "asin(tanh(%s) * 0.9)",
                                        "acos(sin(%s) * 0.9)",
                                        "atan(%s)",
                                        "sinh(%s)",
                                        "cosh(%s)",
                                        "erfc(%s)",
                                        "trunc(%s * 3)",
                                        "fast_tanh(%s)"};
    static const char *const binary[] = {
        "(%s / (abs(%s) + 0.5))",   "divide(%s, abs(%s) + 1)", "pow(abs(%s) + 0.5, tanh(%s))",
        "(%s %% (tanh(%s) - 1.5))", "atan2(%s, %s)",           "copysign(%s, %s)",
        "fma(%s, %s, 0.25)"};
    Term a = real_term(writer, scope);
    if (!tape_chance(writer->tape, 3))
        return (Term){FORMAT(writer, PICK(writer, unary), a.text), type_promoted(a.type)};
    Term b = real_term(writer, scope);
    return apply_form(writer, PICK(writer, binary), a, b, common_type(a.type, b.type));
}

static Term cast(Writer *writer, Scope scope) {
    static const ScalarType same_size[] = {
        [0] = TYPE_U4, [1] = TYPE_I8, [2] = TYPE_U16, [4] = TYPE_I32, [8] = TYPE_U64};
    Term a = any_term(writer, scope);
    ScalarType type = any_type(writer), raw = same_size[type_bits(a.type) / 8];
    if (tape_chance(writer->tape, 8) && a.type != TYPE_BOOL)
        return (Term){FORMAT(writer, "bits(%s, %s)", type_name(raw), a.text), raw};
    if (tape_chance(writer->tape, 8) && type_is_integer(a.type) && type != TYPE_BOOL)
        return (Term){FORMAT(writer, "bits(%s, %s(%s))", type_name(type),
                             type_name(same_size[type_bits(type) / 8]), a.text),
                      type};
    return (Term){apply_cast(writer, type, a), type};
}

static Term selection(Writer *writer, Scope scope) {
    const char *test = condition(writer, scope);
    Term a = any_term(writer, scope), b = any_term(writer, scope);
    return (Term){FORMAT(writer, "where(%s, %s, %s)", test, a.text, b.text),
                  a.type == b.type ? a.type : common_type(a.type, b.type)};
}

/* A tile axis in scope, or a new axis. */
static const char *binder(Writer *writer, Scope *scope, AxisSet *taken) {
    int kind = tape_choose(writer->tape, 5);
    for (int i = scope->axis_count - 1; kind >= 3 && i >= 0; i--) {
        bool fits = scope->volume <= 4096 || scope->tiles >> i & 1;
        if (scope->axes[i].tile && fits && !(*taken >> i & 1) && !tape_chance(writer->tape, 3)) {
            scope->tiles |= 1U << i;
            *taken |= 1U << i;
            return scope->axes[i].name;
        }
    }
    *taken |= 1U << scope->axis_count;
    bool products = writer->products;
    writer->products = false;
    const char *range = add_axis(writer, scope, kind != 2, false);
    writer->products = products;
    return FORMAT(writer, "%s in %s", scope->axes[scope->axis_count - 1].name, range);
}

static Term reduction(Writer *writer, Scope scope) {
    static const char *const names[] = {"sum", "max", "sum", "min", "sum", "argmax", "argmin"};
    int kind = tape_choose(writer->tape, COUNT_OF(names));
    bool finds_index = names[kind][0] == 'a';
    AxisSet taken = 0;
    const char *binders = binder(writer, &scope, &taken);
    if (!finds_index && tape_chance(writer->tape, 4))
        binders = FORMAT(writer, "%s, %s", binders, binder(writer, &scope, &taken));
    bool nests = scope.axis_count <= MOST_AXES - 3 && tape_chance(writer->tape, 6);
    Term term = nests ? reduction(writer, scope) : any_term(writer, scope);
    const char *text = FORMAT(writer, "%s[%s](%s)", names[kind], binders, term.text);
    if (!finds_index && tape_chance(writer->tape, 5)) /* a second one, which may share its loop */
        text =
            FORMAT(writer, "(%s - %s[%s](%s))", text, kind % 2 ? "sum" : "max", binders, term.text);
    return (Term){text, finds_index ? TYPE_I64 : type_promoted(term.type)};
}

/* One term with several users, among them a reduction of it along a tile axis. */
static Term shared(Writer *writer, Scope scope) {
    static const char *const forms[] = {"(%s - %s)", "i32(%s == %s)", "(%s * %s)", "max(-%s, %s)"};
    static const char *const reductions[] = {"max", "min", "sum"};
    Term term = any_term(writer, scope);
    const RandomAxis *order[MOST_AXES];
    const char *other = term.text;
    if (shuffled_axes(writer, &scope, scope.tiles, order))
        other = FORMAT(writer, "%s[%s](%s)", PICK(writer, reductions), order[0]->name, other);
    int kind = tape_choose(writer->tape, COUNT_OF(forms));
    return (Term){FORMAT(writer, forms[kind], term.text, other),
                  kind == 1 ? TYPE_I32 : type_promoted(term.type)};
}

static Term new_product(Writer *writer, Scope scope) {
    return product(writer, scope, -1);
}

Term any_term(Writer *writer, Scope scope) {
    static Term (*const kinds[])(Writer *, Scope) = {leaf,
                                                     leaf,
                                                     arithmetic,
                                                     arithmetic,
                                                     arithmetic,
                                                     with_literal,
                                                     integer_operation,
                                                     function,
                                                     cast,
                                                     selection,
                                                     scan_term,
                                                     scan_term,
                                                     gather_term,
                                                     lookup_term,
                                                     shared,
                                                     reduction,
                                                     reduction,
                                                     new_product,
                                                     new_product,
                                                     new_product,
                                                     new_product,
                                                     new_product,
                                                     new_product};
    enum { PLAIN_KINDS = 14, USUAL_KINDS = 18 };
    int start = writer->tape->made.count;
    int count = writer->products && scope.tile_count < 3 ? COUNT_OF(kinds) : USUAL_KINDS;
    int kind = tape_choose(writer->tape, count);
    if (writer->large && count > USUAL_KINDS && tape_chance(writer->tape, 2))
        kind = count - 1;
    if (scope.depth <= 0 || (kind >= PLAIN_KINDS && scope.axis_count > MOST_AXES - 3))
        kind = 0;
    scope.depth -= kind > 1;
    Progress before = writer->progress;
    Term term = maybe_named(writer, kinds[kind](writer, scope), before);
    tape_close_span(writer->tape, start);
    return term;
}
