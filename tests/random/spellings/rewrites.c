/* Changes of spelling. Each keeps the meaning, within the format's rules on rounding.
 *
 * A rewrite is offered sites in a random order, and says whether it took one. */
#include "tests/random/spellings/spellings.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct Site {
    Spelling *spelling;
    Lines *lines; /* the list that holds the line, at `index` */
    int index;
    Line *line;
    Form *form;        /* a part of the line's value, or NULL for the line as a whole */
    const char *bound; /* the axis of a reduction round the form, if that declares it */
    Random random;
} Site;

typedef VEC(Site) Sites;

#define ARENA (site->spelling->arena)
#define OPERATOR(sign, left, right) form_operator(ARENA, sign, left, right)

static bool same(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static bool is(const Form *form, const char *text, int count) {
    return form->count == count && same(form->text, text);
}

static bool is_sum(const Form *form) {
    return form->kind == FORM_REDUCE && same(form->text, "sum");
}

static int choose(Site *site, int count) {
    return random_below(&site->random, count);
}

/* The replacement may hold the old form's parts, but only a copy of the form itself. */
static bool become(Site *site, const Form *replacement) {
    *site->form = *replacement;
    return true;
}

static void insert_line(Site *site, Lines *lines, int index, Line line) {
    VEC_PUSH(ARENA, lines, NULL);
    for (int i = lines->count - 1; i > index; i--)
        lines->items[i] = lines->items[i - 1];
    lines->items[index] = arena_copy(ARENA, &line, sizeof line);
}

static void remove_line(Lines *lines, int index) {
    for (lines->count--; index < lines->count; index++)
        lines->items[index] = lines->items[index + 1];
}

static void list_forms(Site site, Form *form, Sites *sites) {
    site.form = form;
    VEC_PUSH(site.spelling->arena, sites, site);
    site.bound = form->range ? form->axis : site.bound;
    for (int i = 0; i < form->count; i++)
        list_forms(site, form->parts[i], sites);
}

static void list_sites(Spelling *spelling, Lines *lines, Sites *sites) {
    for (int i = 0; i < lines->count; i++) {
        Line *line = lines->items[i];
        Site site = {spelling, lines, i, .line = line};
        VEC_PUSH(spelling->arena, sites, site);
        if (line->value)
            list_forms(site, line->value, sites);
        list_sites(spelling, &line->body, sites);
    }
}

static DenseTensor *find_tensor(const Spelling *spelling, const char *name) {
    FOR_EACH (DenseTensor, tensor, spelling->tensors) {
        if (same(tensor->name, name))
            return tensor;
    }
    return NULL;
}

static bool varies_along(const Form *form, const char *axis) {
    if (is(form, "first", 1) || is(form, "last", 1) || (form->axis && same(form->axis, axis)))
        return false;
    bool varies = is(form, axis, 0);
    for (int i = 0; i < form->count; i++)
        varies |= varies_along(form->parts[i], axis);
    return varies;
}

/* ---- Statements ---- */

static bool reorder(Site *site) {
    Line **lines = site->lines->items;
    int at = site->index, step = choose(site, 2) ? 1 : -1;
    for (int left = 1 + choose(site, 3); left && at + step >= 0 && at + step < site->lines->count &&
                                         lines_are_independent(lines[at], lines[at + step]);
         left--, at += step) {
        lines[at] = lines[at + step];
        lines[at + step] = site->line;
    }
    return at != site->index;
}

/* A local that could hold the form, or NULL if that would take a tile of three axes. */
static Form *new_local(Site *site) {
    static const char *const axes[] = {"m", "n", "k", "d"};
    Form *local = form_atom(ARENA, string_format(ARENA, "t%d", site->spelling->names + 1));
    for (int i = 0; i < COUNT_OF(axes); i++) {
        if (varies_along(site->form, axes[i]))
            local->parts[local->count++] = form_atom(ARENA, axes[i]);
    }
    if (local->count > 2)
        return NULL;
    local->kind = local->count ? FORM_INDEX : FORM_ATOM;
    site->spelling->names++;
    return local;
}

/* A literal would take a type of its own in a local. */
static bool is_literal(const Form *form) {
    bool literal = form->kind == FORM_OPERATOR || isdigit((unsigned char)*form->text) ||
                   same(form->text, "inf");
    for (int i = 0; i < form->count; i++)
        literal &= is_literal(form->parts[i]);
    return literal;
}

/* e  ->  t = e; t */
static bool name(Site *site) {
    if (!site->form->count || is_literal(site->form) ||
        (site->bound && form_mentions(site->form, site->bound)))
        return false;
    Form *local = new_local(site);
    if (!local)
        return false;
    insert_line(site, site->lines, site->index,
                (Line){local, "", .value = form_copy(ARENA, site->form)});
    return become(site, form_copy(ARENA, local));
}

static bool is_only_assignment(const Spelling *spelling, const Line *line) {
    const Line whole = {.body = spelling->body};
    return line->target && !find_tensor(spelling, line->target->text) &&
           line_writes(&whole, line->target->text) == 1;
}

static void substitute(Arena *arena, Form *form, const Line *definition) {
    if (same(form->text, definition->target->text)) {
        *form = *form_copy(arena, definition->value);
        return;
    }
    for (int i = 0; i < form->count; i++)
        substitute(arena, form->parts[i], definition);
}

/* t = e; t  ->  e     where that repeats no sum, and moves nothing into a loop */
static bool inline_local(Site *site) {
    const Line *definition = site->line;
    if (!is_only_assignment(site->spelling, definition))
        return false;
    int uses = 0;
    bool changed = false;
    for (int i = site->index + 1; i < site->lines->count; i++) {
        const Line *later = site->lines->items[i];
        int reads = line_reads(later, definition->target->text);
        if (reads && (changed || !later->target))
            return false;
        uses += reads;
        changed |= line_changes(later, definition->value);
    }
    if (uses > 1 && form_mentions(definition->value, "sum"))
        return false;
    for (int i = site->index + 1; i < site->lines->count; i++) {
        if (site->lines->items[i]->target)
            substitute(ARENA, site->lines->items[i]->value, definition);
    }
    remove_line(site->lines, site->index);
    return true;
}

/* for k: {t = e; ...}  ->  t = e; for k: {...}     where the loop does not change e */
static bool hoist(Site *site) {
    Line *loop = site->line;
    for (int i = 0; loop->axis && i < loop->body.count; i++) {
        const Line *line = loop->body.items[i];
        if (!is_only_assignment(site->spelling, line) || line_changes(loop, line->value))
            continue;
        remove_line(&loop->body, i);
        insert_line(site, site->lines, site->index, *line);
        return true;
    }
    return false;
}

/* t += e  <->  t = t + e,     and     t = t * f + e  ->  t *= f; t += e */
static bool compound(Site *site) {
    Line *line = site->line;
    if (!line->target)
        return false;
    if (*line->sign) {
        line->value = OPERATOR(line->sign, form_copy(ARENA, line->target), line->value);
        line->sign = "";
        return true;
    }
    Form *value = line->value, *left = value->parts[0];
    const char *target = line->target->text;
    if (!(is(value, "+", 2) || is(value, "-", 2) || is(value, "*", 2)) ||
        form_mentions(value, target) != 1)
        return false;
    if (is(left, "*", 2) && same(left->parts[0]->text, target))
        insert_line(site, site->lines, site->index,
                    (Line){form_copy(ARENA, line->target), "*", .value = left->parts[1]});
    else if (!same(left->text, target))
        return false;
    line->sign = value->text;
    line->value = value->parts[1];
    return true;
}

/* sum[k in K by BK](e)  ->  t = 0; for k in K by BK: t += sum[k](e); t */
static bool loop(Site *site) {
    Form *local = site->form->range ? new_local(site) : NULL;
    if (!local)
        return false;
    Line walk = {.axis = site->form->axis, .range = site->form->range};
    Form *partial = form_copy(ARENA, site->form);
    partial->range = NULL;
    insert_line(site, &walk.body, 0, (Line){form_copy(ARENA, local), "+", .value = partial});
    insert_line(site, site->lines, site->index, walk);
    insert_line(site, site->lines, site->index,
                (Line){local, "", .value = form_atom(ARENA, site->spelling->zero)});
    return become(site, form_copy(ARENA, local));
}

/* ---- Arithmetic ---- */

static void swap_parts(Form *form, int first) {
    Form *part = form->parts[first];
    form->parts[first] = form->parts[first + 1];
    form->parts[first + 1] = part;
}

static bool commute(Site *site) {
    static const char *const operators[] = {"+", "*", "max", "and", "or"};
    for (int i = 0; i < COUNT_OF(operators); i++) {
        if (is(site->form, operators[i], 2)) {
            swap_parts(site->form, 0);
            return true;
        }
    }
    return false;
}

/* (x * y) * z  <->  x * (y * z) */
static bool associate(Site *site) {
    if (!is(site->form, "*", 2))
        return false;
    Form *left = site->form->parts[0], *right = site->form->parts[1];
    if (is(left, "*", 2))
        return become(site, OPERATOR("*", left->parts[0], OPERATOR("*", left->parts[1], right)));
    return is(right, "*", 2) &&
           become(site, OPERATOR("*", OPERATOR("*", left, right->parts[0]), right->parts[1]));
}

/* Multiplies a product by one more factor, at its front or its back. */
static Form *times(Site *site, Form *product, Form *factor) {
    if (!is(product, "*", 2) || choose(site, 2))
        return OPERATOR("*", product, factor);
    return OPERATOR("*", OPERATOR("*", factor, product->parts[0]), product->parts[1]);
}

/* f * sum[k](e)  <->  sum[k](f * e)     where f does not mention k */
static bool factor(Site *site) {
    Form *form = site->form;
    for (int i = 0; i < 2; i++) {
        if (is(form, "*", 2) && is_sum(form->parts[i]) &&
            !form_mentions(form->parts[!i], form->parts[i]->axis)) {
            Form *sum = form->parts[i];
            sum->parts[0] = times(site, sum->parts[0], form->parts[!i]);
            return become(site, sum);
        }
        if (is_sum(form) && is(form->parts[0], "*", 2) &&
            !form_mentions(form->parts[0]->parts[i], form->axis)) {
            Form *sum = form_copy(ARENA, form);
            sum->parts[0] = form->parts[0]->parts[!i];
            return become(site, OPERATOR("*", form->parts[0]->parts[i], sum));
        }
    }
    return false;
}

static Form *negated(Site *site, Form *form) {
    if (is(form, "-", 1))
        return form->parts[0];
    int side = choose(site, 3);
    if (is_sum(form))
        side = 0;
    else if (!is(form, "*", 2) || side == 2)
        return OPERATOR("-", form, NULL);
    form->parts[side] = negated(site, form->parts[side]);
    return form;
}

/* -sum(x * y)  ->  sum(-x * y),     e - sum(x * y)  <->  e + sum(-x * y),     and so for -= */
static bool sign(Site *site) {
    Form *form = site->form;
    Line *line = site->line;
    if (form == line->value && line->target && (*line->sign == '+' || *line->sign == '-')) {
        line->sign = *line->sign == '+' ? "-" : "+";
        line->value = negated(site, form);
        return true;
    }
    if (is(form, "-", 1) && form_mentions(form, "sum"))
        return become(site, negated(site, form->parts[0]));
    if ((is(form, "+", 2) || is(form, "-", 2)) && is_sum(form->parts[1]))
        return become(site, OPERATOR(*form->text == '+' ? "-" : "+", form->parts[0],
                                     negated(site, form->parts[1])));
    return is_sum(form) && is(form->parts[0], "*", 2) &&
           become(site, OPERATOR("-", negated(site, form_copy(ARENA, form)), NULL));
}

/* sum[k](x + y)  ->  sum[k](x) + sum[k](y)     inside the loop over k */
static bool distribute(Site *site) {
    Form *form = site->form;
    if (!is_sum(form) || form->range || !is(form->parts[0], "+", 2))
        return false;
    Form *sums[2];
    for (int i = 0; i < 2; i++) {
        sums[i] = form_copy(ARENA, form);
        sums[i]->parts[0] = form->parts[0]->parts[i];
    }
    return become(site, OPERATOR("+", sums[0], sums[1]));
}

/* f16(b[n, k])  ->  b[n, k]     where b is i8, which f16 holds exactly */
static bool drop_cast(Site *site) {
    const DenseTensor *tensor =
        is(site->form, "f16", 1) ? find_tensor(site->spelling, site->form->parts[0]->text) : NULL;
    return tensor && same(tensor->type, "i8") && become(site, site->form->parts[0]);
}

/* ---- Conditions ---- */

/* Flipping bit 1 of an index mirrors a comparison, and flipping both bits gives its opposite. */
static const char *const comparisons[] = {"<", "<=", ">", ">="};

static int comparison_of(const Form *form) {
    int index = COUNT_OF(comparisons) - 1;
    while (index >= 0 && !is(form, comparisons[index], 2))
        index--;
    return index;
}

static Form *opposite(Site *site, Form *form) {
    if (is(form, "not", 1))
        return form->parts[0];
    if (comparison_of(form) >= 0 && choose(site, 4))
        return OPERATOR(comparisons[comparison_of(form) ^ 3], form->parts[0], form->parts[1]);
    if (!is(form, "and", 2) && !is(form, "or", 2))
        return OPERATOR("not", form, NULL);
    Form *left = opposite(site, form->parts[0]);
    return OPERATOR(*form->text == 'a' ? "or" : "and", left, opposite(site, form->parts[1]));
}

/* x < y  ->  y > x,  not (x >= y),  x - y < 0  or  x <= y - 1 */
static bool compare(Site *site) {
    int index = comparison_of(site->form);
    if (index < 0)
        return false;
    Form *x = site->form->parts[0], *y = site->form->parts[1];
    switch (choose(site, 4)) {
    case 0: return become(site, OPERATOR(comparisons[index ^ 2], y, x));
    case 1: return become(site, OPERATOR("not", OPERATOR(comparisons[index ^ 3], x, y), NULL));
    case 2:
        return become(site,
                      OPERATOR(comparisons[index], OPERATOR("-", x, y), form_atom(ARENA, "0")));
    default:
        y = OPERATOR(index == 0 || index == 3 ? "-" : "+", y, form_atom(ARENA, "1"));
        return become(site, OPERATOR(comparisons[index ^ 1], x, y));
    }
}

/* where(c, x, y)  ->  where(not c, y, x) */
static bool flip_where(Site *site) {
    if (!is(site->form, "where", 3))
        return false;
    site->form->parts[0] = opposite(site, site->form->parts[0]);
    swap_parts(site->form, 1);
    return true;
}

/* ---- Subscripts ---- */

static void merge_subscripts(Site *site, Form *form, const DenseTensor *tensor, int outer) {
    if (!form || !same(form->text, tensor->name))
        return;
    const char *extent = tensor->extents[outer + 1];
    extent = strchr(extent, ' ') ? string_format(ARENA, "(%s)", extent) : extent;
    form->parts[outer] = OPERATOR("+", OPERATOR("*", form->parts[outer], form_atom(ARENA, extent)),
                                  form->parts[outer + 1]);
    form->count--;
    for (int i = outer + 1; i < form->count; i++)
        form->parts[i] = form->parts[i + 1];
}

/* a[M, K] and a[m, k]  ->  a[M * K] and a[m * K + k], in the reference too */
static bool flatten(Site *site) {
    const Form *access =
        site->form == site->line->value && site->line->target && choose(site, 2) == 0
            ? site->line->target
            : site->form;
    DenseTensor *tensor = find_tensor(site->spelling, access->text);
    if (!tensor || access->count < 2)
        return false;
    int outer = choose(site, access->count - 1);
    Sites sites = {0};
    list_sites(site->spelling, &site->spelling->body, &sites);
    list_sites(site->spelling, &site->spelling->reference, &sites);
    FOR_EACH (const Site, other, sites)
        merge_subscripts(site, other->form ? other->form : other->line->target, tensor, outer);
    const char **extents = tensor->extents;
    extents[outer] = string_format(ARENA, "%s * %s", extents[outer], extents[outer + 1]);
    for (int i = outer + 1; i < MOST_PARTS; i++)
        extents[i] = i + 1 < MOST_PARTS ? extents[i + 1] : NULL;
    return true;
}

/* ---- Choosing a site ---- */

static const struct {
    const char *name;
    bool (*apply)(Site *site);
    bool on_lines; /* it takes whole lines, and not their parts */
} rewrites[] = {{"commute", commute, false},
                {"reorder", reorder, true},
                {"name", name, false},
                {"inline", inline_local, true},
                {"hoist", hoist, true},
                {"compound", compound, true},
                {"loop", loop, false},
                {"associate", associate, false},
                {"factor", factor, false},
                {"sign", sign, false},
                {"distribute", distribute, false},
                {"cast", drop_cast, false},
                {"compare", compare, false},
                {"where", flip_where, false},
                {"flatten", flatten, false}};

const int rewrite_count = COUNT_OF(rewrites);

const char *rewrite_name(int rewrite) {
    return rewrites[rewrite].name;
}

static int by_priority(const void *a, const void *b) {
    uint64_t x = ((const Site *)a)->random.state, y = ((const Site *)b)->random.state;
    return (x > y) - (x < y);
}

/* A site's priority comes from its own text. So when shrinking drops another rewrite, this one
 * mostly stays where it was. */
void rewrite_somewhere(Spelling *spelling, int rewrite, int seed) {
    Sites sites = {0};
    list_sites(spelling, &spelling->body, &sites);
    FOR_EACH (Site, site, sites) {
        const Form *form = site->form ? site->form : site->line->target;
        site->random.state = (uint64_t)seed;
        for (const char *at = form ? form_text(ARENA, form) : "for"; *at; at++)
            site->random.state = random_bits(&site->random) + (uint64_t)*at;
    }
    qsort(sites.items, (size_t)sites.count, sizeof(Site), by_priority);
    FOR_EACH (Site, site, sites) {
        if (!site->form == rewrites[rewrite].on_lines && rewrites[rewrite].apply(site)) {
            text_printf(&spelling->history, "%s%s", spelling->history.length ? ", " : "",
                        rewrites[rewrite].name);
            return;
        }
    }
}
