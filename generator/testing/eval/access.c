/* Loads and stores of whole tiles. Subscripts are first turned into a byte offset for each
 * position. One that came from a rounded float may be an interval; such a position reaches every
 * element that it might. */
#include "generator/testing/eval/machine.h"

void address_prepare(Machine *machine, Address *address, const Access *access) {
    bool fresh;
    const View *view = machine_part(machine, access->tensor, sizeof *view, &fresh);
    address->access = access;
    address->memory = view->memory;
    for (int i = 0; i < access->subscripts.count; i++) {
        Subscript subscript = {node_of(machine, access->subscripts.items[i]), view->extents[i],
                               view->stride_bytes[i]};
        VEC_PUSH(machine->arena, &address->subscripts, subscript);
    }
    FOR_EACH (const FieldIndex, field, access->field_indices) {
        Subscript subscript = {node_of(machine, field->index), field->extent, field->stride_bytes};
        VEC_PUSH(machine->arena, &address->subscripts, subscript);
    }
}

static inline int64_t advance(int64_t offset, const Subscript *subscript, const Number *index) {
    if (offset == OUTSIDE || index->high.integer < 0 || index->low.integer >= subscript->extent ||
        !subscript->extent)
        return OUTSIDE;
    if (offset == DOUBTFUL || !integer_is_exact(index))
        return DOUBTFUL;
    return offset + index->value.integer * subscript->stride_bytes;
}

/* Fills in the offsets, and says how many there are. */
static int64_t locate(Machine *machine, Address *address, const Shape *shape, Place place) {
    int64_t count = shape_count(machine, shape, place), start = address->access->field_offset;
    if (count > address->capacity) {
        address->capacity = 2 * count;
        address->offsets = NEW_ARRAY(machine->arena, int64_t, address->capacity);
    }
    FOR_EACH (const Subscript, subscript, address->subscripts) {
        const Tile *index = node_value(machine, subscript->index);
        if (!index->shape.count)
            start = advance(start, subscript, index->items);
    }
    for (int64_t i = 0; i < count; i++)
        address->offsets[i] = start;
    FOR_EACH (const Subscript, subscript, address->subscripts) {
        const Tile *index = node_value(machine, subscript->index);
        if (!index->shape.count)
            continue;
        Walk walk;
        for (walk_start(&walk, shape, shape, &index->shape, NULL); walk.length; walk_next(&walk)) {
            for (int64_t i = 0; i < walk.length; i++) {
                int64_t *offset = &address->offsets[walk.at[0] + i * walk.step[0]];
                *offset = advance(*offset, subscript, &index->items[walk.at[1] + i * walk.step[1]]);
            }
        }
    }
    return count;
}

/* ---- Doubtful subscripts ---- */

typedef struct Candidates {
    const Address *address;
    const Shape *shape;
    int64_t position;
    int64_t count;      /* how many elements it may reach */
    bool maybe_outside; /* or none */
} Candidates;

static const Number *index_at(Machine *machine, const Subscript *subscript, const Shape *shape,
                              int64_t position) {
    return tile_item(node_value(machine, subscript->index), shape, position);
}

static Candidates candidates_at(Machine *machine, const Address *address, const Shape *shape,
                                int64_t position) {
    Candidates candidates = {address, shape, position, 1, false};
    FOR_EACH (const Subscript, subscript, address->subscripts) {
        const Number *index = index_at(machine, subscript, shape, position);
        int64_t low = index->low.integer, high = index->high.integer;
        candidates.maybe_outside = candidates.maybe_outside || low < 0 || high >= subscript->extent;
        int64_t span =
            (high < subscript->extent ? high + 1 : subscript->extent) - (low > 0 ? low : 0);
        if (span > INT32_MAX || (candidates.count *= span) > INT32_MAX)
            machine_stop(machine, EVALUATION_UNDECIDED, subscript->index->expr->place);
    }
    machine_spend(machine, candidates.count, address->subscripts.items->index->expr->place);
    return candidates;
}

static int64_t candidate_offset(Machine *machine, const Candidates *candidates, int64_t which) {
    int64_t offset = candidates->address->access->field_offset;
    FOR_EACH (const Subscript, subscript, candidates->address->subscripts) {
        const Number *index = index_at(machine, subscript, candidates->shape, candidates->position);
        int64_t low = index->low.integer > 0 ? index->low.integer : 0, high = index->high.integer;
        int64_t span = (high < subscript->extent ? high + 1 : subscript->extent) - low;
        offset += (low + which % span) * subscript->stride_bytes;
        which /= span;
    }
    return offset;
}

static Number load_doubtfully(Machine *machine, const Node *node, int64_t position) {
    const Address *address = &node->address;
    ScalarType type = address->access->type;
    Candidates candidates = candidates_at(machine, address, &node->tile.shape, position);
    int64_t likely = address->access->field_offset;
    FOR_EACH (const Subscript, subscript, address->subscripts) {
        Number index =
            number_exact(index_at(machine, subscript, candidates.shape, position)->value);
        likely = advance(likely, subscript, &index);
    }
    Number zero = integer_exact(0);
    Number result = likely < 0 ? zero : memory_load(address->memory, &machine->now, likely, type);
    if (candidates.maybe_outside)
        result = number_either(type, &result, &zero);
    for (int64_t i = 0; i < candidates.count; i++) {
        int64_t offset = candidate_offset(machine, &candidates, i);
        Number other = memory_load(address->memory, &machine->now, offset, type);
        result = number_either(type, &result, &other);
    }
    return result;
}

/* ---- Loads and stores ---- */

void load_tile(Machine *machine, Node *node) {
    Address *address = &node->address;
    ScalarType type = address->access->type;
    int64_t count = locate(machine, address, &node->tile.shape, node->expr->place);
    node->tile.origin.computed = address->memory->cells != NULL;
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = address->offsets[i];
        if (offset >= 0)
            node->tile.items[i] = memory_load(address->memory, &machine->now, offset, type);
        else
            node->tile.items[i] =
                offset == OUTSIDE ? integer_exact(0) : load_doubtfully(machine, node, i);
    }
}

static void note_dropped(Machine *machine, const Statement *statement, const Address *address,
                         const Shape *shape, int64_t position) {
    FOR_EACH (const DroppedStore, dropped, machine->evaluation->dropped)
        if (dropped->statement == statement)
            return;
    Text text = {.arena = machine->arena};
    text_append(&text, address->access->tensor->name);
    int rank = address->access->subscripts.count;
    for (int i = 0; i < address->subscripts.count; i++) {
        const Number *index = index_at(machine, &address->subscripts.items[i], shape, position);
        const char *before = i == 0 ? "[" : i < rank ? ", " : "]...[";
        text_printf(&text, "%s%lld", before, (long long)index->value.integer);
    }
    text_append(&text, "]");
    VEC_PUSH(machine->arena, &machine->evaluation->dropped,
             (DroppedStore){statement, text_string(&text)});
}

static void store_one(Machine *machine, const Statement *statement, const Address *address,
                      int64_t offset, const Number *value, bool certain) {
    (statement->kind == STATEMENT_ATOMIC ? memory_add : memory_store)(
        address->memory, &machine->now, offset, address->access->type, value, certain);
}

void store_tile(Machine *machine, const Statement *statement, Address *address, const Shape *shape,
                const Tile *value, const Tile *condition) {
    machine_spend(machine, locate(machine, address, shape, statement->place), statement->place);
    Number yes = integer_exact(1);
    Walk walk;
    walk_start(&walk, shape, shape, &value->shape, condition ? &condition->shape : NULL);
    for (; walk.length; walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            int64_t position = walk.at[0] + i * walk.step[0], offset = address->offsets[position];
            const Number *item = &value->items[walk.at[1] + i * walk.step[1]];
            const Number *holds =
                condition ? &condition->items[walk.at[2] + i * walk.step[2]] : &yes;
            bool certain = holds->low.integer && !machine->doubts;
            if (!holds->high.integer)
                continue;
            if (offset >= 0) {
                store_one(machine, statement, address, offset, item, certain);
            } else if (offset == DOUBTFUL) {
                Candidates candidates = candidates_at(machine, address, shape, position);
                for (int64_t j = 0; j < candidates.count; j++)
                    store_one(machine, statement, address,
                              candidate_offset(machine, &candidates, j), item, false);
            } else if (certain) {
                note_dropped(machine, statement, address, shape, position);
            }
        }
    }
}
