/* Scans and sorts, a line of the tile at a time.
 *
 * A float scan is allowed the error of any order of combining its terms. Where keys are intervals
 * that overlap, each place of a sort may hold any element that could rank there. */
#include "generator/testing/eval/machine.h"
#include "generator/testing/eval/total.h"

#include <stdlib.h>

/* The positions along the axis, at one position of the others. */
typedef struct Line {
    Machine *machine;
    const Node *node;
    ScalarType type; /* of the operands */
    int64_t length;
    Number *first, *second, *results;
    struct Ranked *ranked; /* room for three lists of `length` */
} Line;

/* ---- Scans ---- */

static Number apply(Operation operation, ScalarType type, const Number *a, const Number *b) {
    Arithmetic arithmetic = {operation, type, .operand_types = {type, type}};
    return arithmetic_operator(&arithmetic)(&arithmetic, a, b, b);
}

static void scan_exactly(const Line *line) {
    static const Operation operations[] = {
        [SCAN_SUM] = OP_ADD, [SCAN_MAX] = OP_MAX, [SCAN_MIN] = OP_MIN, [SCAN_LINEAR] = OP_ADD};
    Scan scan = line->node->expr->scan;
    const Number *terms = scan == SCAN_LINEAR ? line->second : line->first;
    line->results[0] = terms[0];
    for (int64_t i = 1; i < line->length; i++) {
        Number before = line->results[i - 1];
        if (scan == SCAN_LINEAR)
            before = apply(OP_MUL, line->type, &line->first[i], &before);
        line->results[i] = apply(operations[scan], line->type, &before, &terms[i]);
    }
}

static void sum_floats(const Line *line) {
    Total total = {0};
    for (int64_t i = 0; i < line->length; i++) {
        total_add(&total, &line->first[i]);
        total_note_peak(&total);
        Summation summation = {line->type, .terms = (double)i + 1, .steps = log2((double)i + 1)};
        line->results[i] = i ? total_finish(&total, &summation) : line->first[i];
    }
}

static double size_of(const Number *number) {
    return fmax(-number->low.real, number->high.real);
}

static bool is_whole(const Number *number) {
    return real_is_exact(number) && number->value.real == floor(number->value.real);
}

/* Each term is rounded about twice for each step that it is carried, and a few times more as the
 * parts of a tile are joined. A kernel multiplies runs of factors first, so those must stay finite.
 */
static void recur_in_floats(const Line *line) {
    enum { JOINS = 20 };
    double unit = real_epsilon(line->type), vast = line->type == TYPE_F32 ? 0x1p60 : 0x1p500;
    double size = 0, error = 0, growth = 1, most_growth = 1, most_size = 0;
    Number h = real_exact(0);
    bool whole = true, unknown = false;
    for (int64_t i = 0; i < line->length; i++) {
        const Number *a = &line->first[i], *b = &line->second[i];
        double at[] = {a->low.real * h.low.real, a->low.real * h.high.real,
                       a->high.real * h.low.real, a->high.real * h.high.real};
        h = real_between(a->value.real * h.value.real + b->value.real,
                         fmin(fmin(at[0], at[1]), fmin(at[2], at[3])) + b->low.real,
                         fmax(fmax(at[0], at[1]), fmax(at[2], at[3])) + b->high.real);
        size = size_of(a) * size + size_of(b);
        error = size_of(a) * error + 2 * unit * size;
        growth = fmax(growth, 1) * size_of(a);
        most_growth = fmax(most_growth, growth);
        most_size = fmax(most_size, size);
        whole = whole && is_whole(a) && is_whole(b) && fmax(most_size, most_growth) * unit < 1;
        unknown =
            unknown || !real_is_finite(a) || !real_is_finite(b) || growth > vast || size > vast;
        double lost = (double)(i + 1) * real_tiniest(line->type) * most_growth * (most_size + 1);
        line->results[i] = unknown ? number_anything(line->type, h.value)
                           : whole ? h
                                   : real_widen(line->type, h, error + JOINS * unit * size + lost);
    }
}

/* ---- Sorts ---- */

/* One member of an element's interval, as a sort orders it. */
typedef struct Ranked {
    uint64_t key;
    int64_t position;
    Constant value;
} Ranked;

static uint64_t key_of(ScalarType type, Constant value) {
    const uint64_t middle = (uint64_t)1 << 63;
    if (!type_is_float(type))
        return (uint64_t)value.integer + (type == TYPE_U64 ? 0 : middle);
    uint64_t size = f64_to_bits(fabs(value.real));
    return isnan(value.real) ? UINT64_MAX : value.real < 0 ? middle - size : middle + size;
}

static int compare_ranked(const void *first, const void *second) {
    const Ranked *a = first, *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

enum { VALUES, LOWS, HIGHS, MEMBERS };

static Ranked ranked_member(const Line *line, int member, int64_t position) {
    const Number *number = &line->first[position];
    Constant value = member == VALUES ? number->value : member == LOWS ? number->low : number->high;
    if (member == HIGHS && type_is_float(line->type) && real_is_anything(number))
        value.real = NAN;
    return (Ranked){key_of(line->type, value), position, value};
}

static int64_t count_before(const Line *line, int member, Ranked item) {
    const Ranked *list = line->ranked + member * line->length;
    int64_t low = 0, high = line->length;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (compare_ranked(&list[middle], &item) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void find_order(const Line *line) {
    int64_t origin = line->node->binders.items[0]->first;
    for (int64_t i = 0; i < line->length; i++)
        line->results[i] = integer_exact(origin + line->ranked[i].position);
    for (int64_t i = 0; i < line->length; i++) {
        Ranked high = ranked_member(line, HIGHS, i), low = ranked_member(line, LOWS, i);
        int64_t earliest = count_before(line, HIGHS, low);
        int64_t latest = count_before(line, LOWS, high) - (low.key != high.key);
        Number own = integer_exact(origin + i);
        machine_spend(line->machine, (latest - earliest) / 4, line->node->expr->location);
        for (int64_t rank = earliest; rank <= latest; rank++)
            line->results[rank] = number_either(TYPE_I64, &line->results[rank], &own);
    }
}

static void sort_line(const Line *line) {
    for (int member = 0; member < MEMBERS; member++) {
        Ranked *list = line->ranked + member * line->length;
        for (int64_t i = 0; i < line->length; i++)
            list[i] = ranked_member(line, member, i);
        qsort(list, (size_t)line->length, sizeof *list, compare_ranked);
    }
    if (line->node->expr->scan == SCAN_ARGSORT) {
        find_order(line);
        return;
    }
    for (int64_t i = 0; i < line->length; i++) {
        Number *result = &line->results[i];
        *result = (Number){line->ranked[i].value, line->ranked[LOWS * line->length + i].value,
                           line->ranked[HIGHS * line->length + i].value};
        if (type_is_float(line->type) && isnan(result->high.real) && !isnan(result->low.real))
            *result = number_anything(line->type, result->value);
    }
}

/* ---- The tile ---- */

static void work_out(const Line *line) {
    Scan scan = line->node->expr->scan;
    if (scan == SCAN_SORT || scan == SCAN_ARGSORT)
        sort_line(line);
    else if (type_is_float(line->type) && scan == SCAN_SUM)
        sum_floats(line);
    else if (type_is_float(line->type) && scan == SCAN_LINEAR)
        recur_in_floats(line);
    else
        scan_exactly(line);
}

void scan_tile(Machine *machine, Node *node) {
    enum { COST = 8 };
    Tile *tile = &node->tile;
    const Cursor *along = node->binders.items[0];
    const Tile *first = node_value(machine, node->operands[0]);
    const Tile *second = node->operands[1] ? node_value(machine, node->operands[1]) : first;
    tile->origin = (Origin){
        true, .narrowing = narrowing_either(first->origin.narrowing, second->origin.narrowing)};
    machine_spend(machine, COST * tile->count, node->expr->location);
    int64_t length = along->length, step = shape_step(&tile->shape, along);
    if (length > node->running_capacity) {
        node->running_capacity = 2 * length;
        node->lines = NEW_ARRAY(machine->arena, Number, 3 * node->running_capacity);
        node->ranked = NEW_ARRAY(machine->arena, Ranked, MEMBERS * node->running_capacity);
    }
    Line line = {machine,
                 node,
                 node->operands[0]->expr->type,
                 length,
                 node->lines,
                 node->lines + length,
                 node->lines + 2 * length,
                 node->ranked};
    for (int64_t start = 0; start < tile->count; start++) {
        if (start / step % length)
            continue;
        for (int64_t i = 0; i < length; i++) {
            line.first[i] = *tile_item(first, &tile->shape, start + i * step);
            line.second[i] = *tile_item(second, &tile->shape, start + i * step);
        }
        work_out(&line);
        for (int64_t i = 0; i < length; i++)
            tile->items[start + i * step] = line.results[i];
    }
}
