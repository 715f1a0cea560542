/* Reads of locals and of constant tables at any subscripts, and `given`. A subscript that is an
 * interval may pick any element within it. */
#include "generator/testing/eval/machine.h"

/* The items that one subscript chooses among, and what it is at one position. */
typedef struct Choice {
    int64_t first, length, step;
    const Number *index;
} Choice;

typedef struct Gatherer {
    Machine *machine;
    const Node *node;
    Choice choices[WALK_AXES];
    int rank;
} Gatherer;

static Number item_at(const Gatherer *gatherer, int64_t at) {
    const Node *node = gatherer->node;
    if (node->expr->kind == EXPR_GATHER)
        return node->source->items[at];
    if (node->expr->kind == EXPR_LOOKUP)
        return number_exact(node->expr->table->entries.items[at]);
    const bool *is_null = gatherer->machine->arguments[node->expr->param->index].null_entries;
    return integer_exact(!is_null || !is_null[at]);
}

static bool is_inside(const Choice *choice, int64_t index) {
    return index >= choice->first &&
           (uint64_t)index - (uint64_t)choice->first < (uint64_t)choice->length;
}

static Number pick(const Gatherer *gatherer, int depth, int64_t at) {
    if (depth == gatherer->rank)
        return item_at(gatherer, at);
    const Choice *choice = &gatherer->choices[depth];
    ScalarType type = gatherer->node->expr->type;
    int64_t likely = choice->index->value.integer;
    int64_t low = choice->index->low.integer, high = choice->index->high.integer;
    Number zero = integer_exact(0), result = zero;
    if (is_inside(choice, likely))
        result = pick(gatherer, depth + 1, at + (likely - choice->first) * choice->step);
    if (low == high)
        return result;
    if (!is_inside(choice, low) || !is_inside(choice, high))
        result = number_either(type, &result, &zero);
    for (int64_t i = is_inside(choice, low) ? low - choice->first : 0;
         i < choice->length && choice->first + i >= low && choice->first + i <= high; i++) {
        machine_spend(gatherer->machine, 1, gatherer->node->expr->location);
        Number other = pick(gatherer, depth + 1, at + i * choice->step);
        result = number_either(type, &result, &other);
    }
    return result;
}

static void pick_all(Gatherer *gatherer, Node *node, Node *const *subscripts) {
    const Tile *indices[WALK_AXES];
    for (int i = 0; i < gatherer->rank; i++)
        indices[i] = node_value(gatherer->machine, subscripts[i]);
    for (int64_t at = 0; at < node->tile.count; at++) {
        for (int i = 0; i < gatherer->rank; i++)
            gatherer->choices[i].index = tile_item(indices[i], &node->tile.shape, at);
        node->tile.items[at] = pick(gatherer, 0, 0);
    }
}

void gather_tile(Machine *machine, Node *node) {
    const Shape *shape = &node->source->shape;
    Gatherer gatherer = {machine, node, .rank = shape->count};
    for (int i = 0; i < shape->count; i++) {
        const Cursor *cursor = shape->items[i];
        gatherer.choices[i] =
            (Choice){cursor->first, cursor->length, shape_step(shape, cursor), NULL};
    }
    node->tile.origin = node->source->origin;
    pick_all(&gatherer, node, node->subscripts);
}

void look_up_tile(Machine *machine, Node *node) {
    Gatherer gatherer = {machine, node, {{0, node->expr->table->entries.count, 1, NULL}}, 1};
    pick_all(&gatherer, node, node->operands);
}

void find_given(Machine *machine, Node *node) {
    bool fresh, is_null = machine->arguments[node->expr->param->index].is_null;
    const View *view = machine_part(machine, node->expr->param, sizeof *view, &fresh);
    node->tile.items[0] = integer_exact(!is_null);
    if (node->operands[0] && !is_null)
        pick_all(&(Gatherer){machine, node, {{0, view->extents[0], 1, NULL}}, 1}, node,
                 node->operands);
}
