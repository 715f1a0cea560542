/* Dots, spelt in the many ways that the compiler must see through: with signs and scales on the
 * factors, mixed types, flat or paged operands, and accumulators in loops. */
#include "tests/random/writer.h"

/* ---- Operands ---- */

static Term flat_load(Writer *writer, const RandomAxis *const *axes, ScalarType type) {
    RandomTensor *tensor = new_input(writer, type);
    tensor->extents[tensor->rank++] = FORMAT(writer, "%s * %s", axes[0]->extent, axes[1]->extent);
    const char *form = tape_chance(writer->tape, 2) ? "%s[%s * %s + %s]" : "%s[i64(%s) * %s + %s]";
    return (Term){
        FORMAT(writer, form, tensor->name, axes[0]->index, axes[1]->extent, axes[1]->index), type};
}

/* One page in five lies outside the pool. */
static Term paged_load(Writer *writer, const RandomAxis *const *axes, ScalarType type) {
    static const int pages[] = {64, 128, 16, 8, 24};
    int page = PICK(writer, pages);
    RandomTensor *table = new_input(writer, TYPE_I32), *pool = new_input(writer, type);
    table->extents[table->rank++] = axes[0]->extent;
    pool->extents[pool->rank++] = "4";
    pool->extents[pool->rank++] = FORMAT(writer, "%d", page);
    pool->extents[pool->rank++] = axes[1]->extent;
    return (Term){FORMAT(writer, "%s[%s[%s / %d] %% 5, %s %% %d, %s]", pool->name, table->name,
                         axes[0]->index, page, axes[0]->index, page, axes[1]->index),
                  type};
}

Term any_operand(Writer *writer, Scope scope, AxisSet axes, ScalarType type) {
    const RandomAxis *order[MOST_AXES];
    if (!strays(writer, 6) || shuffled_axes(writer, &scope, axes, order) != 2)
        return load_along(writer, scope, axes, type);
    return (tape_chance(writer->tape, 2) ? paged_load : flat_load)(writer, order, type);
}

static const char *factor(Writer *writer, Scope scope, AxisSet axes, ScalarType type) {
    scope.tiles = axes;
    for (int i = 0; i < scope.axis_count; i++)
        axes |= (AxisSet)(!scope.axes[i].tile && tape_chance(writer->tape, 2)) << i;
    int kind = tape_choose(writer->tape, writer->focused ? 40 : writer->large ? 21 : 7);
    const RandomLocal *local = scope.local_count ? scope.locals[scope.local_count - 1] : NULL;
    if (local && local->axes == scope.tiles)
        return term_as(writer, (Term){local->text, local->type}, type);
    if (kind == 6) {
        const char *test = condition(writer, scope);
        Term load = load_along(writer, scope, axes, type);
        return FORMAT(writer, "where(%s, %s, %s(0))", test, load.text, type_name(type));
    }
    if (kind < 4 || kind > 6)
        return any_operand(writer, scope, axes, type).text;
    Term other = any_term(writer, scope);
    if (kind == 5)
        return term_as(writer, other, type);
    Term load = load_along(writer, scope, axes, any_type(writer));
    return FORMAT(writer, "%s(%s + %s)", type_name(type), load.text, other.text);
}

/* ---- Dots ---- */

const char *spell_product(Writer *writer, const char *a, const char *b, ScalarType type) {
    static const char *const forms[] = {
        "-%s * %s",         "%s * -%s",      "-(%s * %s)",        "-%s * -%s",
        "2 * %s * %s",      "%s * %s * -3",  "%s * (count * %s)", "alpha * %s * %s",
        "%s * %s * -alpha", "(%s / 4) * %s", "%s * %s / 0.7",     "0.3 * %s * (%s * alpha)"};
    enum { WHOLE_FORMS = 7 }; /* These keep integers whole. */
    if (!strays(writer, 4))
        return FORMAT(writer, "%s * %s", a, b);
    int count = type_is_float(type) ? COUNT_OF(forms) : WHOLE_FORMS;
    return FORMAT(writer, forms[tape_choose(writer->tape, count)], a, b);
}

/* The product of two factors, of which one may be narrower than `type`. */
static const char *two_factors(Writer *writer, Scope scope, const AxisSet *sides, ScalarType type) {
    static const ScalarType narrow_floats[] = {TYPE_I8,   TYPE_U8,   TYPE_I4,  TYPE_U4,
                                               TYPE_E4M3, TYPE_E5M2, TYPE_F16, TYPE_BF16,
                                               TYPE_E2M1, TYPE_E8M0};
    ScalarType types[2] = {type, type};
    if (strays(writer, 8)) {
        int side = tape_choose(writer->tape, 2);
        types[side] = narrow_floats[tape_choose(writer->tape,
                                                type_is_float(type) ? COUNT_OF(narrow_floats) : 4)];
    }
    bool tf32 = type == TYPE_F32 && (writer->large || tape_chance(writer->tape, 2));
    const char *factors[2];
    for (int i = 0; i < 2; i++)
        factors[i] =
            FORMAT(writer, tf32 ? "tf32(%s)" : "%s", factor(writer, scope, sides[i], types[i]));
    return spell_product(writer, factors[0], factors[1], type);
}

Term product(Writer *writer, Scope scope, int axis) {
    static const ScalarType types[] = {TYPE_F16, TYPE_BF16, TYPE_F16, TYPE_F32,  TYPE_F32, TYPE_I8,
                                       TYPE_U8,  TYPE_E4M3, TYPE_F64, TYPE_E5M2, TYPE_I32};
    static const ScalarType narrow_types[] = {TYPE_F16, TYPE_BF16, TYPE_F16, TYPE_BF16,
                                              TYPE_F32, TYPE_I8,   TYPE_E4M3};
    AxisSet sides[2] = {0, 0};
    for (int i = 0, side = tape_choose(writer->tape, 2); i < scope.axis_count; i++)
        if (scope.tiles >> i & 1 && i != axis) {
            sides[side++ % 2] |= 1U << i;
            sides[side % 2] |=
                (AxisSet)(scope.volume <= 2048 && !writer->focused && tape_chance(writer->tape, 12))
                << i;
        }
    const char *binders = axis < 0 ? "" : scope.axes[axis].name;
    bool twice = axis < 0 && strays(writer, 8); /* with an operand in common */
    if (axis < 0) {
        if (tape_chance(writer->tape, 8)) {
            const char *outer = add_axis(writer, &scope, false, false);
            binders = FORMAT(writer, "%s in %s, ", scope.axes[scope.axis_count - 1].name, outer);
        }
        const char *range = add_axis(writer, &scope, true, false);
        axis = scope.axis_count - 1;
        binders = FORMAT(writer, "%s%s in %s", binders, scope.axes[axis].name, range);
    }
    ScalarType type =
        writer->large || writer->focused ? PICK(writer, narrow_types) : PICK(writer, types);
    type = writer->cluster > 1 && !strays(writer, 1) ? TYPE_F16 : type;
    AxisSet operands[2] = {sides[0] | 1U << axis, sides[1] | 1U << axis};
    const char *text = two_factors(writer, scope, operands, type);
    if (strays(writer, 10)) {
        char sign = tape_chance(writer->tape, 3) ? '-' : '+';
        text = FORMAT(writer, "%s %c %s", text, sign, two_factors(writer, scope, operands, type));
    }
    if (tape_chance(writer->tape,
                    writer->focused ? 12 : 5)) { /* a factor that may move out of the sum */
        Scope side = scope;
        side.tiles = sides[0];
        side.depth = 0;
        const char *scale = term_as(writer, any_term(writer, side), type_promoted(type));
        text = FORMAT(writer, "%s * %s", scale, text);
    }
    const char *sum = FORMAT(writer, "sum[%s](%s)", binders, text);
    if (twice)
        sum = FORMAT(writer, "max(%s, sum[%s](%s - %s))", sum, binders,
                     two_factors(writer, scope, operands, type), text);
    return (Term){sum, type_promoted(type)};
}

/* ---- Accumulators ---- */

void write_addition(Writer *writer, Scope *scope, const RandomLocal *total, Term part) {
    static const char *const forms[] = {"- %s += %s", "- %s -= %s", "- %s += -%s",
                                        "- %s += 2 * %s"};
    static const char *const repeating[] = {"- %s = %s + %s", "- %s = %s - %s", "- %s = -%s + %s"};
    part = (Term){term_as(writer, part, total->type), total->type};
    bool named = tape_chance(writer->tape, 3);
    if (named)
        part.text = declare_as(writer, scope, total->axes, part)->text;
    if (tape_chance(writer->tape, 3)) {
        const char *sides[] = {total->text, part.text};
        int first = tape_choose(writer->tape, 2);
        write_line(
            writer, scope,
            FORMAT(writer, PICK(writer, repeating), total->text, sides[first], sides[!first]));
    } else {
        write_line(writer, scope, FORMAT(writer, PICK(writer, forms), total->text, part.text));
    }
    if (named && !writer->large && tape_chance(writer->tape, 4)) {
        Scope user = *scope;
        user.tiles = total->axes;
        store_value(writer, user, part);
    }
}

void maybe_skip_iterations(Writer *writer, Scope *scope) {
    if (!strays(writer, 5))
        return;
    Scope scalar = *scope;
    scalar.tiles = 0;
    scalar.depth = 1;
    const RandomAxis *axis = &scope->axes[scope->axis_count - 1];
    const char *test = FORMAT(writer, "first(%s) / %d %% 3 != 1", axis->name, axis->tile);
    int kind = tape_choose(writer->tape, 3);
    if (kind == 1) {
        RandomTensor *keep = new_input(writer, TYPE_BOOL);
        keep->extents[keep->rank++] = axis->extent;
        test = FORMAT(writer, "%s[first(%s)]", keep->name, axis->name);
    } else if (kind == 2) {
        test = condition(writer, scalar);
    }
    write_line(writer, scope, FORMAT(writer, "- if: %s", test));
    write_line(writer, scope, "  then:");
    scope->indent++;
}

void write_accumulation(Writer *writer, Scope *scope) {
    if (tape_chance(writer->tape, 3)) {
        store_value(writer, *scope, product(writer, *scope, -1));
        return;
    }
    Term start = {"0.0", TYPE_F32};
    int kind = tape_choose(writer->tape, 8);
    if (kind == 6)
        start = (Term){"i32(0)", TYPE_I32};
    else if (kind == 7)
        start = load_along(writer, *scope, scope->tiles, TYPE_F32);
    const RandomLocal *total = declare_as(writer, scope, scope->tiles, start);
    Scope inner = *scope;
    write_loop_head(writer, &inner, true);
    maybe_skip_iterations(writer, &inner);
    inner.tiles = scope->tiles;
    inner.depth = 1;
    for (int terms = 1 + tape_chance(writer->tape, 6); terms; terms--)
        write_addition(writer, &inner, total, product(writer, inner, scope->axis_count));
}
