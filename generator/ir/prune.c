/* Drops the pinned values that no store depends on, before they cost shared memory or barriers. */
#include "generator/ir/ir.h"

static bool has_effect(const Value *value) {
    return op_has(value, SYNCHRONIZES | WRITES_GLOBAL) || value->kind == VALUE_GRID ||
           value->kind == VALUE_GRID_INDEX ||
           (op_has(value, NO_RESULT) && !op_has(value, CONTROL_FLOW)) ||
           (value->kind == VALUE_INSTRUCTION && value->instruction->effect);
}

static void keep_live(const bool *live, ValueList *list) {
    int kept = 0;
    FOR_EACH (Value *, value, *list) {
        if (live[((*value)->kind == VALUE_FINAL ? (*value)->operands[0] : *value)->id])
            list->items[kept++] = *value;
    }
    list->count = kept;
}

void prune_graph(Graph *graph) {
    ValueList effects = {0}, pinned = pinned_values(graph, graph->body);
    FOR_EACH (Value *, value, pinned) {
        if (has_effect(*value))
            VEC_PUSH(graph->arena, &effects, *value);
    }
    ValueList needed = find_needed_values(graph, effects);
    bool *live = NEW_ARRAY(graph->arena, bool, graph->value_count);
    FOR_EACH (Value *, value, needed)
        live[(*value)->id] = true;
    keep_live(live, &graph->body->ops);
    FOR_EACH (Value *, value, pinned) {
        Control *control = (*value)->control;
        if (!op_has(*value, HAS_REGIONS))
            continue;
        keep_live(live, &control->merges);
        keep_live(live, &control->finals);
        keep_live(live, &control->body->ops);
        if (control->otherwise)
            keep_live(live, &control->otherwise->ops);
    }
}
