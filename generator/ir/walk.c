/* The traversals that passes share. */
#include "generator/ir/ir.h"

#include <assert.h>

/* ---- Maps: hash tables, so that a small one is cheap however large the graph ---- */

typedef struct ValueSlot {
    const Value *key;
    void *item;
} ValueSlot;

/* Values that were made together are looked up together, so runs of eight stay side by side. */
static ValueSlot *find_slot(const ValueMap *map, const Value *key) {
    uint64_t id = (uint64_t)key->id;
    for (uint64_t at = (id / 8 * 0x9e3779b97f4a7c15U >> 32) * 8 + id % 8;; at += 9) {
        ValueSlot *slot = &map->slots[at & (uint64_t)(map->capacity - 1)];
        if (!slot->key || slot->key == key)
            return slot;
    }
}

void *value_map_get(const ValueMap *map, const Value *key) {
    return map->count ? find_slot(map, key)->item : NULL;
}

void value_map_set(ValueMap *map, const Value *key, void *item) {
    if (map->count * 2 >= map->capacity) {
        ValueMap old = *map;
        map->capacity = old.capacity ? old.capacity * 4 : 32;
        map->slots = NEW_ARRAY(map->arena, ValueSlot, map->capacity);
        for (int i = 0; i < old.capacity; i++) {
            if (old.slots[i].key)
                *find_slot(map, old.slots[i].key) = old.slots[i];
        }
    }
    ValueSlot *slot = find_slot(map, key);
    map->count += !slot->key;
    *slot = (ValueSlot){key, item};
}

/* ---- Rewriting in place ---- */

static void rewrite_operand(Graph *graph, const Rewriter *rewriter, Value *user, int index) {
    graph->location = user->location;
    if (rewriter->operand)
        user->operands[index] = rewriter->operand(rewriter->context, user, index);
}

static void rewrite_operands(Graph *graph, const Rewriter *rewriter, Value *user) {
    for (int i = 0; i < user->count; i++)
        rewrite_operand(graph, rewriter, user, i);
}

static void rewrite_merges(Graph *graph, const Rewriter *rewriter, const Control *control,
                           int side) {
    for (int i = 0; i < control->merges.count; i++)
        rewrite_operand(graph, rewriter, control->merges.items[i], side);
}

static void rewrite_region(Graph *graph, const Rewriter *rewriter, Region *region) {
    ValueList ops = region->ops;
    region->ops = (ValueList){0};
    graph->current = region;
    FOR_EACH (Value *, item, ops) {
        Value *op = *item;
        rewrite_operands(graph, rewriter, op);
        const Control *control = op_has(op, HAS_REGIONS) ? op->control : NULL;
        bool loops = op->kind == VALUE_LOOP;
        if (loops) {
            rewrite_operands(graph, rewriter, control->counter);
            rewrite_merges(graph, rewriter, control, 0);
        }
        if (control) {
            rewrite_region(graph, rewriter, control->body);
            rewrite_merges(graph, rewriter, control, loops);
        }
        if (control && control->otherwise) {
            rewrite_region(graph, rewriter, control->otherwise);
            rewrite_merges(graph, rewriter, control, 1);
        }
        graph->current = region;
        graph->location = op->location;
        if (rewriter->op)
            rewriter->op(rewriter->context, op);
        else
            append_op(graph, region, op);
    }
}

void rewrite_graph(Graph *graph, const Rewriter *rewriter) {
    rewrite_region(graph, rewriter, graph->body);
}

/* ---- Listing ---- */

static void list_all(Graph *graph, ValueList *list, ValueList values) {
    FOR_EACH (Value *, value, values)
        VEC_PUSH(graph->arena, list, *value);
}

static void list_pinned(Graph *graph, ValueList *list, const Region *region) {
    FOR_EACH (Value *, item, region->ops) {
        Value *op = *item;
        VEC_PUSH(graph->arena, list, op);
        if (op->kind == VALUE_LOOP) {
            VEC_PUSH(graph->arena, list, op->control->counter);
            list_all(graph, list, op->control->merges);
            list_pinned(graph, list, op->control->body);
        } else if (op_has(op, HAS_REGIONS)) {
            list_pinned(graph, list, op->control->body);
            if (op->control->otherwise)
                list_pinned(graph, list, op->control->otherwise);
            list_all(graph, list, op->control->merges);
        }
    }
}

ValueList pinned_values(Graph *graph, const Region *region) {
    ValueList list = {0};
    list_pinned(graph, &list, region);
    return list;
}

static void reach(Graph *graph, Value *value, ValueList *list) {
    if (value->visit == graph->visit)
        return;
    value->visit = graph->visit;
    for (int i = 0; !value->pinned && i < value->count; i++)
        reach(graph, value->operands[i], list);
    VEC_PUSH(graph->arena, list, value);
}

ValueList reachable_values(Graph *graph, Value *const *roots, int count) {
    ValueList list = {0};
    graph->visit++;
    for (int i = 0; i < count; i++)
        reach(graph, roots[i], &list);
    return list;
}

ValueList values_used_by(Graph *graph, ValueList users) {
    ValueList list = {0};
    graph->visit++;
    FOR_EACH (Value *, user, users) {
        for (int i = 0; i < (*user)->count; i++)
            reach(graph, (*user)->operands[i], &list);
    }
    return list;
}

Value *defining_op(Value *value) {
    if (value->kind == VALUE_FINAL)
        value = value->operands[0];
    if (value->kind == VALUE_JOIN)
        return value->control->body->owner;
    return op_has(value, OWNED) ? value->scope->owner : value;
}

/* Both search from the end, where passes do their work. */
int list_find(ValueList list, const Value *value) {
    int at = list.count - 1;
    while (at >= 0 && list.items[at] != value)
        at--;
    return at;
}

void list_remove(ValueList *list, const Value *value) {
    int at = list_find(*list, value);
    assert(at >= 0);
    for (list->count--; at < list->count; at++)
        list->items[at] = list->items[at + 1];
}

/* ---- Liveness ---- */

static void need(Graph *graph, ValueList *list, Value *value) {
    if (value && value->visit != graph->visit) {
        value->visit = graph->visit;
        VEC_PUSH(graph->arena, list, value);
    }
}

ValueList find_needed_values(Graph *graph, ValueList roots) {
    ValueList list = {0};
    graph->visit++;
    FOR_EACH (Value *, root, roots)
        need(graph, &list, *root);
    for (int next = 0; next < list.count; next++) {
        const Value *value = list.items[next];
        for (int i = 0; i < value->count; i++)
            need(graph, &list, value->operands[i]);
        if (value->pinned)
            need(graph, &list, value->scope->owner);
        if (value->kind == VALUE_LOOP)
            need(graph, &list, value->control->counter);
        if (value->kind == VALUE_LOOP)
            need(graph, &list, filter_op(value->control));
        for (int i = 0; value->kind == VALUE_LOOP && i < value->control->merges.count; i++) {
            Value *merge = value->control->merges.items[i];
            need(graph, &list, merge->constant.integer ? merge : NULL); /* which may end the loop */
        }
        if (value->kind == VALUE_JOIN)
            need(graph, &list, value->control->body->owner);
    }
    return list;
}
