#include "generator/analysis/budget.h"

enum { KEPT_FOR_CONVERSIONS = 1024 };

int64_t working_bytes(Graph *graph) {
    ValueList ops = pinned_values(graph, graph->body);
    int64_t lasting = 0, passing = 0;
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        bool works = op->kind == VALUE_SORT || op->kind == VALUE_SCAN || op->kind == VALUE_RESHAPE;
        if (op->kind == VALUE_SHARED_TENSOR && op->constant.integer)
            lasting += buffer_bytes(op->buffer);
        else if ((works || op->kind == VALUE_SHARED_TENSOR) && op->buffer &&
                 buffer_bytes(op->buffer) > passing)
            passing = buffer_bytes(op->buffer);
    }
    return lasting + passing;
}

Budget new_budget(const Unit *unit) {
    return (Budget){.room = unit->shared_limit - KEPT_FOR_CONVERSIONS - working_bytes(unit->graph)};
}

int64_t tile_bytes(const Graph *graph, const Value *tile) {
    return (int64_t)type_bytes(tile->type) << count_axis_bits(&graph->axes, tile->axes);
}

int64_t stage_bytes(const Graph *graph, const Buffer *buffer) {
    return with_padding(&buffer->swizzle, (int64_t)type_bytes(buffer->type)
                                              << (count_axis_bits(&graph->axes, buffer->axes) -
                                                  buffer->across_blocks.count));
}

bool is_hoisted(const Graph *graph, const Value *operand) {
    return hoisted_region(graph->current, operand->scope) != graph->current;
}

void charge(Budget *budget, int64_t bytes, bool hoisted) {
    *(hoisted ? &budget->hoisted : &budget->current) += bytes;
    budget->largest = budget->current > budget->largest ? budget->current : budget->largest;
}

void charge_in_place(Budget *budget, const Graph *graph, const Value *dot, bool with_hoisted) {
    budget->current = 0;
    for (int side = 0; side < 2; side++) {
        const Value *operand = dot->operands[1 + side];
        bool hoisted = hoisted_region(dot->scope, operand->scope) != dot->scope;
        if (dot->dot->swizzle_widths[side] && (with_hoisted || !hoisted))
            charge(budget, tile_bytes(graph, operand), hoisted);
    }
}

static int64_t operand_bytes(Graph *graph, const Value *op, int stages) {
    int64_t bytes = 0;
    if (op->kind == VALUE_SHARED_STORE)
        return stage_bytes(graph, op->buffer) * stages;
    for (int i = 1; op->kind == VALUE_DOT && i < op->count; i++) {
        const Value *operand = op->operands[i];
        bool is_pipelined = operand->kind == VALUE_LOAD && operand->scope == op->scope;
        bytes += tile_bytes(graph, operand) * (is_pipelined ? stages : 1);
    }
    if (op->kind != VALUE_FOLD || !is_contraction(op))
        return bytes;
    ValueList values = reachable_values(graph, &op->operands[1], 1);
    FOR_EACH (Value *, value, values) {
        if ((*value)->pinned || (*value)->kind == VALUE_LOAD)
            bytes += tile_bytes(graph, *value) * stages;
    }
    return bytes;
}

int64_t spare_shared(const Unit *unit) {
    int64_t spare = new_budget(unit).room;
    ValueList ops = pinned_values(unit->graph, unit->graph->body);
    FOR_EACH (Value *, op, ops)
        spare -=
            operand_bytes(unit->graph, *op, unit->schedule->stages ? unit->schedule->stages : 1);
    return spare;
}
