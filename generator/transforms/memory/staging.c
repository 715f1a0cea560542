#include "generator/transforms/memory/staging.h"

#include "generator/analysis/coalesce.h"

Value *stage_tile(Staging *staging, Value *load, AxisSet columns, int64_t pitch,
                  const char *topic) {
    Unit *unit = staging->unit;
    Graph *graph = unit->graph;
    int size = type_bytes(load->type), row = size << count_axis_bits(&graph->axes, columns);
    Bits all = axis_bits(&graph->axes, load->axes);
    Buffer *buffer = NEW(graph->arena, Buffer);
    *buffer = (Buffer){SPACE_SHARED,
                       load->type,
                       load->axes,
                       .stages = 1,
                       .writer = coalesced_layout(unit, load, true),
                       .arranged = true,
                       .swizzle = in_rows(size, row, &all, &all, &all)};
    buffer->swizzle.padded_row = row;
    buffer->swizzle.padding = (int)pitch - row;
    unit_remark(unit, load->location, topic, "%s passes through shared memory, %d bytes at a time",
                load->transfer->tensor->name, (int)swizzle_bytes(&buffer->swizzle));
    Value *store = detached_value(graph, (Value){VALUE_SHARED_STORE, load->type, .axes = load->axes,
                                                 .buffer = buffer, .layout = &buffer->writer,
                                                 .location = load->location, OPERANDS(load)});
    Value *address = detached_value(graph, (Value){VALUE_ADDRESS, TYPE_I32, OPERANDS(store)});
    refine_known(address, (Known){0, INT32_MAX, 0 - (uint64_t)VECTOR_BYTES});
    VEC_PUSH(graph->arena, &staging->waiting, address);
    return address;
}

Value *read_staged(Staging *staging, const Value *load, Value *address, Value *offset, Value *mask,
                   const Layout *layout) {
    Graph *graph = staging->unit->graph;
    Transfer *transfer = NEW(graph->arena, Transfer);
    *transfer = (Transfer){load->transfer->tensor, load->transfer->shape, load->transfer->strides,
                           .bounds = mask, .preferred = layout};
    Value *staged = pure_value(
        graph, (Value){VALUE_LOAD, load->type, .transfer = transfer, .location = load->location,
                       OPERANDS(substitute(graph, offset, &staging->replacements),
                                substitute(graph, mask, &staging->replacements),
                                boolean(graph, true), address)});
    value_map_set(&staging->replacements, load, staged);
    return staged;
}

/* The copies that one op needs go together, so that one barrier serves them. */
static Value *replace_operand(void *context, Value *user, int index) {
    Staging *staging = context;
    Graph *graph = staging->unit->graph;
    if (is_access(user) && index == AT_START)
        user->transfer = substitute_transfer(graph, user->transfer, &staging->replacements);
    Value *operand = substitute(graph, user->operands[index], &staging->replacements);
    ValueList parts =
        staging->waiting.count ? reachable_values(graph, &operand, 1) : (ValueList){0};
    ValueList needed = {0};
    FOR_EACH (Value *, part, parts) {
        if (list_find(staging->waiting, *part) < 0)
            continue;
        Value *store = (*part)->operands[0];
        list_remove(&staging->waiting, *part);
        append_op(graph, store->scope, store);
        VEC_PUSH(graph->arena, &needed, *part);
    }
    FOR_EACH (Value *, address, needed)
        append_op(graph, (*address)->scope, *address);
    return operand;
}

void finish_staging(Staging *staging) {
    if (staging->waiting.count)
        rewrite_graph(staging->unit->graph, &(Rewriter){replace_operand, .context = staging});
}
