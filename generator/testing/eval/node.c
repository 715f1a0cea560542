/* Nodes: making them from the tree, and working out their tiles. */
#include "generator/testing/eval/machine.h"

#include <assert.h>

/* ---- From the tree ---- */

void *machine_part(Machine *machine, const void *key, size_t bytes, bool *fresh) {
    void *part = map_get_bytes(&machine->parts, (const void *)&key, sizeof key);
    *fresh = !part;
    if (!part) {
        part = arena_alloc(machine->arena, bytes);
        map_put_bytes(&machine->parts, (const void *)&key, sizeof key, part);
    }
    return part;
}

Cursor *cursor_of(Machine *machine, const Axis *axis) {
    bool fresh;
    Cursor *cursor = machine_part(machine, axis, sizeof *cursor, &fresh);
    if (fresh) {
        cursor->axis = axis;
        cursor->low = node_of(machine, axis->low);
        cursor->high = node_of(machine, axis->high);
    }
    return cursor;
}

Shape shape_of(Machine *machine, const AxisList *axes) {
    Shape shape = {0};
    FOR_EACH (const Axis *const, axis, *axes) {
        Cursor *cursor = cursor_of(machine, *axis);
        VEC_PUSH(machine->arena, &shape, cursor);
    }
    return shape;
}

Tile *local_of(Machine *machine, const Local *local) {
    bool fresh;
    Tile *tile = machine_part(machine, local, sizeof *tile, &fresh);
    if (fresh)
        tile->shape = shape_of(machine, &local->axes);
    return tile;
}

static void need(Machine *machine, Node *node, Cursor *cursor) {
    for (int i = 0; i < node->binders.count; i++)
        if (node->binders.items[i] == cursor && node->expr->binders.items[i].fresh)
            return;
    if (!shape_has(&node->needs, cursor))
        VEC_PUSH(machine->arena, &node->needs, cursor);
}

static void depend(Machine *machine, Node *node, const Node *operand) {
    node->mutable = node->mutable || operand->mutable;
    FOR_EACH (Cursor *const, cursor, operand->needs)
        need(machine, node, *cursor);
}

static void prepare_binders(Machine *machine, Node *node) {
    node->domain = shape_of(machine, &node->expr->varies);
    FOR_EACH (const Binder, binder, node->expr->binders) {
        Cursor *cursor = cursor_of(machine, binder->axis);
        VEC_PUSH(machine->arena, &node->binders, cursor);
        if (binder->axis->tile)
            VEC_PUSH(machine->arena, &node->domain, cursor);
        need(machine, node, cursor);
        if (binder->fresh) {
            depend(machine, node, cursor->low);
            depend(machine, node, cursor->high);
        }
    }
}

static void prepare_gather(Machine *machine, Node *node) {
    const ExprList *subscripts = &node->expr->subscripts;
    node->source = local_of(machine, node->expr->local);
    node->mutable = true;
    node->subscripts = NEW_ARRAY(machine->arena, Node *, subscripts->count);
    for (int i = 0; i < subscripts->count; i++) {
        node->subscripts[i] = node_of(machine, subscripts->items[i]);
        depend(machine, node, node->subscripts[i]);
    }
}

Node *node_of(Machine *machine, const Expr *expr) {
    bool fresh;
    Node *node = machine_part(machine, expr, sizeof *node, &fresh);
    if (!fresh)
        return node;
    node->expr = expr;
    node->tile.shape = shape_of(machine, &expr->varies);
    if (expr->kind == EXPR_AXIS || expr->kind == EXPR_FIRST || expr->kind == EXPR_LAST) {
        node->cursor = cursor_of(machine, expr->axis);
        need(machine, node, node->cursor);
    } else if (expr->kind == EXPR_LOCAL) {
        node->local = local_of(machine, expr->local);
        node->mutable = true;
    } else if (expr->kind == EXPR_LOAD) {
        address_prepare(machine, &node->address, expr->access);
        node->mutable = node->address.memory->cells != NULL;
        FOR_EACH (const Subscript, subscript, node->address.subscripts)
            depend(machine, node, subscript->index);
    } else if (expr->kind == EXPR_GATHER) {
        prepare_gather(machine, node);
    } else if (expr->kind == EXPR_REDUCE || expr->kind == EXPR_SCAN) {
        prepare_binders(machine, node);
        if (expr->kind == EXPR_REDUCE && expr->reduction == REDUCE_SUM && type_is_float(expr->type))
            VEC_PUSH(machine->arena, &machine->sums, node);
    }
    FOR_EACH (Cursor *const, cursor, node->tile.shape)
        need(machine, node, *cursor);
    for (int i = 0; i < COUNT_OF(expr->operands) && expr->operands[i]; i++) {
        node->operands[i] = node_of(machine, expr->operands[i]);
        depend(machine, node, node->operands[i]);
    }
    return node;
}

/* ---- Axes ---- */

static bool cursor_move(Machine *machine, Cursor *cursor, int64_t first) {
    uint64_t left = first < cursor->end ? (uint64_t)cursor->end - (uint64_t)first : 0;
    uint64_t tile = cursor->axis->tile ? (uint64_t)cursor->axis->tile : 1;
    cursor->first = first;
    cursor->length = (int64_t)(left < tile ? left : tile);
    cursor->moved = ++machine->clock;
    machine_spend(machine, 1, cursor->axis->location);
    return left > 0;
}

static int64_t range_end(Machine *machine, const Cursor *cursor, Node *end) {
    const Number *number = node_value(machine, end)->items;
    if (!integer_is_exact(number))
        machine_stop(machine, EVALUATION_UNDECIDED, cursor->axis->location);
    return number->value.integer;
}

bool cursor_start(Machine *machine, Cursor *cursor) {
    cursor->end = range_end(machine, cursor, cursor->high);
    return cursor_move(machine, cursor, range_end(machine, cursor, cursor->low));
}

bool cursor_next(Machine *machine, Cursor *cursor) {
    return cursor_move(machine, cursor, cursor->first + cursor->length);
}

/* ---- Values ---- */

static const Tile *tile_of(const Node *node) {
    return node->local ? node->local : &node->tile;
}

static double largest_finite(const Tile *tile) {
    double largest = 0;
    for (const Number *item = tile->items; item < tile->items + tile->count; item++) {
        double size = fabs(item->value.real);
        largest = size > largest && size < INFINITY ? size : largest;
    }
    return largest;
}

static double largest_integer(const Tile *tile) {
    double largest = 0;
    for (const Number *item = tile->items; item < tile->items + tile->count; item++)
        largest = fmax(largest, fabs((double)item->value.integer));
    return largest;
}

Arithmetic node_arithmetic(const Machine *machine, Node *node) {
    Arithmetic arithmetic = {node->expr->operation, node->expr->type,
                             .forgiving = machine->options.forgiving};
    for (int i = 0; i < 3 && node->operands[i]; i++) {
        arithmetic.operand_types[i] = node->operands[i]->expr->type;
        arithmetic.origins[i] = tile_of(node->operands[i])->origin;
    }
    if (!type_is_float(arithmetic.operand_types[0])) {
        if (arithmetic.operation == OP_CAST && arithmetic.type == TYPE_F32)
            arithmetic.largest[0] = largest_integer(tile_of(node->operands[0]));
        return arithmetic;
    }
    for (int i = 0; arithmetic.operation == OP_MUL && i < 2; i++)
        arithmetic.largest[i] = largest_finite(tile_of(node->operands[i]));
    if (arithmetic.operation == OP_CAST && arithmetic.forgiving) {
        node->largest = fmax(node->largest, largest_finite(tile_of(node->operands[0])));
        arithmetic.largest[0] = node->largest;
    }
    return arithmetic;
}

static void operate(Machine *machine, Node *node) {
    Tile *tile = &node->tile;
    const Tile *a = node_value(machine, node->operands[0]);
    const Tile *b = node->operands[1] ? node_value(machine, node->operands[1]) : a;
    const Tile *c = node->operands[2] ? node_value(machine, node->operands[2]) : a;
    Arithmetic arithmetic = node_arithmetic(machine, node);
    Operator *apply = arithmetic_operator(&arithmetic);
    tile->origin = arithmetic_origin(&arithmetic);
    Walk walk, last; /* a walk follows three shapes, and here are four */
    walk_start(&walk, &tile->shape, &tile->shape, &a->shape, &b->shape);
    walk_start(&last, &tile->shape, &c->shape, NULL, NULL);
    bool distrusts = machine->options.distrusts_overflow && type_is_float(arithmetic.type) &&
                     type_is_float(arithmetic.operand_types[0]);
    for (; walk.length; walk_next(&walk), walk_next(&last)) {
        Number *result = &tile->items[walk.at[0]];
        const Number *x = &a->items[walk.at[1]], *y = &b->items[walk.at[2]];
        const Number *z = &c->items[last.at[0]];
        for (int64_t i = 0; i < walk.length; i++) {
            const Number *left = x + i * walk.step[1], *right = y + i * walk.step[2];
            Number *item = result + i * walk.step[0];
            *item = apply(&arithmetic, left, right, z + i * last.step[0]);
            if (distrusts && !real_is_finite(item) && real_is_finite(left) && real_is_finite(right))
                *item = number_anything(arithmetic.type, item->value);
        }
    }
}

/* A promotion changes no value, so its tile shares its operand's items, and goes stale with them.
 */
static bool promote(Machine *machine, Node *node) {
    const Expr *expr = node->expr;
    if (!expr_is(expr, OP_CAST) || !real_promotes(expr->operands[0]->type, expr->type))
        return false;
    const Tile *operand = node_value(machine, node->operands[0]);
    Arithmetic arithmetic = {OP_CAST, expr->type, .operand_types = {expr->operands[0]->type},
                             .origins = {operand->origin}};
    node->tile = *operand;
    node->tile.origin = arithmetic_origin(&arithmetic);
    node->made = ++machine->clock;
    machine_spend(machine, operand->count, expr->location);
    return true;
}

static bool is_current(const Machine *machine, const Node *node) {
    if (!node->made || (node->mutable && node->made < machine->changed))
        return false;
    FOR_EACH (Cursor *const, cursor, node->needs)
        if (node->made < (*cursor)->moved)
            return false;
    return true;
}

const Tile *node_value(Machine *machine, Node *node) {
    if (node->local || is_current(machine, node) || promote(machine, node))
        return tile_of(node);
    const Expr *expr = node->expr;
    Tile *tile = &node->tile;
    tile_resize(machine, tile, expr->location);
    switch (expr->kind) {
    case EXPR_CONSTANT: tile->items[0] = number_exact(expr->constant); break;
    case EXPR_PARAM:
    case EXPR_SMS:
        tile->items[0] = number_exact(machine->arguments[expr->param->index].value);
        break;
    case EXPR_AXIS:
    case EXPR_FIRST:
        for (int64_t i = 0; i < tile->count; i++)
            tile->items[i] = integer_exact(node->cursor->first + i);
        break;
    case EXPR_LAST:
        tile->items[0] = integer_exact(node->cursor->first + node->cursor->length - 1);
        break;
    case EXPR_LOAD: load_tile(machine, node); break;
    case EXPR_GIVEN: find_given(machine, node); break;
    case EXPR_GATHER: gather_tile(machine, node); break;
    case EXPR_LOOKUP: look_up_tile(machine, node); break;
    case EXPR_SCAN: scan_tile(machine, node); break;
    case EXPR_OPERATION: operate(machine, node); break;
    case EXPR_REDUCE: reduce_tile(machine, node); break;
    default: assert(!"only the compiler writes this kind of expression");
    }
    node->made = ++machine->clock;
    return tile;
}
