/* Loads and stores of whole tiles. Subscripts are first turned into a byte offset for each
 * position. One that came from a rounded float may be an interval; such a position reaches every
 * element that it might. */
#include "generator/testing/eval/machine.h"

void address_prepare(Machine *machine, Address *address, const Access *access) {
    bool fresh;
    const View *view = machine_part(machine, access->tensor, sizeof *view, &fresh);
    address->access = access;
    address->view = view;
    address->memory = view->memory;
    for (int i = 0; i < access->subscripts.count; i++) {
        Subscript subscript = {node_of(machine, access->subscripts.items[i]), view->extents[i],
                               view->stride_bytes[i], .halves = false};
        if (i == 0 && access->tensor->table)
            subscript.null_entries = machine->arguments[access->tensor->index].null_entries;
        VEC_PUSH(machine->arena, &address->subscripts, subscript);
    }
    FOR_EACH (const FieldIndex, field, access->field_indices) {
        Subscript subscript = {node_of(machine, field->index), field->extent, field->stride_bytes,
                               .halves = type_is_packed(access->type) &&
                                         field == &VEC_LAST(access->field_indices)};
        VEC_PUSH(machine->arena, &address->subscripts, subscript);
    }
}

static inline int64_t distance_to(const Subscript *subscript, int64_t index) {
    if (subscript->halves)
        return index / 2 * subscript->stride_bytes + index % 2 * HIGH_HALF;
    return index * subscript->stride_bytes;
}

static inline int64_t advance(int64_t offset, const Subscript *subscript, const Number *index) {
    if (offset == OUTSIDE || index->high.integer < 0 || index->low.integer >= subscript->extent ||
        !subscript->extent)
        return OUTSIDE;
    if (offset == DOUBTFUL || !integer_is_exact(index))
        return DOUBTFUL;
    if (subscript->null_entries && subscript->null_entries[index->value.integer])
        return OUTSIDE;
    return offset + distance_to(subscript, index->value.integer);
}

/* Fills in the offsets, and says how many there are. */
static int64_t locate(Machine *machine, Address *address, const Shape *shape, Location location) {
    int64_t count = shape_count(machine, shape, location), start = address->access->field_offset;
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
        candidates.maybe_outside = candidates.maybe_outside || low < 0 ||
                                   high >= subscript->extent || subscript->null_entries;
        int64_t span =
            (high < subscript->extent ? high + 1 : subscript->extent) - (low > 0 ? low : 0);
        if (span > INT32_MAX || (candidates.count *= span) > INT32_MAX)
            machine_stop(machine, EVALUATION_UNDECIDED, subscript->index->expr->location);
    }
    machine_spend(machine, candidates.count, address->subscripts.items->index->expr->location);
    return candidates;
}

static int64_t candidate_offset(Machine *machine, const Candidates *candidates, int64_t which) {
    int64_t offset = candidates->address->access->field_offset;
    FOR_EACH (const Subscript, subscript, candidates->address->subscripts) {
        const Number *index = index_at(machine, subscript, candidates->shape, candidates->position);
        int64_t low = index->low.integer > 0 ? index->low.integer : 0, high = index->high.integer;
        int64_t span = (high < subscript->extent ? high + 1 : subscript->extent) - low;
        offset += distance_to(subscript, low + which % span);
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

/* ---- What the harness is told ---- */

/* `y[3, 17]` */
static const char *element_text(Machine *machine, const Address *address, const Shape *shape,
                                int64_t position) {
    Text text = {.arena = machine->arena};
    text_append(&text, address->access->tensor->name);
    int rank = address->access->subscripts.count;
    for (int i = 0; i < address->subscripts.count; i++) {
        const Number *index = index_at(machine, &address->subscripts.items[i], shape, position);
        const char *before = i == 0 ? "[" : i < rank ? ", " : "]...[";
        text_printf(&text, "%s%lld", before, (long long)index->value.integer);
    }
    text_append(&text, "]");
    return text_string(&text);
}

static void count_loads(Machine *machine, const Node *node, int64_t count) {
    const Address *address = &node->address;
    Reach *reach = address->view->reach;
    int64_t outside = 0, first = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = address->offsets[i];
        if (offset == OUTSIDE && !outside++)
            first = i;
        if (offset < 0)
            continue;
        bool *reached = &address->view->reached[(offset & ~HIGH_HALF) / reach->tensor->type.bytes];
        reach->reached += !*reached;
        *reached = true;
    }
    reach->loads += count;
    reach->outside += outside;
    if (outside <= reach->most_outside)
        return;
    reach->most_outside = outside;
    reach->location = node->expr->location;
    reach->element = element_text(machine, address, &node->tile.shape, first);
}

static void note_dropped(Machine *machine, const Statement *statement, const Address *address,
                         const Shape *shape, int64_t position) {
    const Param *tensor = statement->access->tensor;
    if (tensor->optional && machine->arguments[tensor->index].is_null)
        return;
    FOR_EACH (const DroppedStore, dropped, machine->evaluation->dropped)
        if (dropped->statement == statement)
            return;
    DroppedStore dropped = {statement, element_text(machine, address, shape, position)};
    VEC_PUSH(machine->arena, &machine->evaluation->dropped, dropped);
}

static bool is_addition(const Expr *value) {
    while (expr_is(value, OP_CAST))
        value = value->operands[0];
    return expr_is(value, OP_ADD) || expr_is(value, OP_SUB);
}

static void note_update(Machine *machine, const Statement *statement, const Address *address,
                        const Shape *shape, int64_t position, const Number *value) {
    LostUpdate *lost = &machine->evaluation->lost;
    const Number *rival =
        memory_just_stored(address->memory, &machine->now, address->offsets[position]);
    bool alike = rival && rival->value.integer == value->value.integer;
    if (rival && (alike ? !lost->statement && is_addition(statement->value)
                        : !lost->statement || lost->alike))
        *lost = (LostUpdate){statement, element_text(machine, address, shape, position), alike};
}

/* What one statement has stored. */
typedef struct Stored {
    uint64_t digest;
    bool anything;
} Stored;

static inline void digest_store(Stored *stored, int64_t offset, const Number *value, bool certain) {
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    uint64_t low = (uint64_t)value->low.integer, high = (uint64_t)value->high.integer;
    uint64_t location = (uint64_t)offset << 1 | certain;
    uint64_t mixed =
        (stored->digest ^ ((low * odd + (high << 32 | high >> 32)) * odd + location)) * odd;
    stored->digest = mixed ^ mixed >> 32;
}

/* Unwritten scratch is anything with or without a race, so there the digests cannot differ. */
static void note_stored(Machine *machine, const Stored *stored) {
    Races *races = machine->races;
    int64_t number = machine->stores++;
    if (!races->repeating) {
        VEC_PUSH(machine->arena, &races->digests, stored->digest);
        return;
    }
    bool differs = number >= races->digests.count || races->digests.items[number] != stored->digest;
    if ((differs || (stored->anything && machine->racing_block == machine->now.block)) &&
        !machine->evaluation->race.element)
        machine->evaluation->race = machine->racing_load;
}

/* ---- Loads and stores ---- */

void load_tile(Machine *machine, Node *node) {
    Address *address = &node->address;
    Memory *memory = address->memory;
    Tile *tile = &node->tile;
    ScalarType type = address->access->type;
    int64_t count = locate(machine, address, &tile->shape, node->expr->location);
    int64_t reloads = memory->reloads, races = machine->races->loads, racing = -1;
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = address->offsets[i];
        if (offset >= 0 && !memory->cells) {
            tile->items[i] = number_exact(scalar_at(type, memory->bytes, offset));
            continue;
        }
        if (offset >= 0)
            tile->items[i] = memory_load(memory, &machine->now, offset, type);
        else
            tile->items[i] =
                offset == OUTSIDE ? integer_exact(0) : load_doubtfully(machine, node, i);
        racing = racing < 0 && machine->races->loads != races ? i : racing;
    }
    tile->origin.computed = memory->cells != NULL;
    tile->origin.narrowing = memory->reloads != reloads ? memory->narrowing : (Narrowing){0};
    if (address->view->reach)
        count_loads(machine, node, count);
    if (racing >= 0 && !machine->evaluation->race.element) {
        machine->racing_load = (Race){node->expr->location,
                                      element_text(machine, address, &tile->shape, racing), true};
        machine->racing_block = machine->now.block;
    }
}

/* Gives what an atomic finds. */
static Number store_one(Machine *machine, const Statement *statement, const Address *address,
                        int64_t offset, const Number *value, bool certain) {
    ScalarType type = address->access->type;
    if (statement->kind == STATEMENT_ATOMIC)
        return memory_update(address->memory, &machine->now, offset, statement, value, certain);
    Number stored = *value;
    if (type == TYPE_E8M0 && stored.low.real == 0) /* from outside a tensor */
        stored = real_between(real_round(type, stored.value.real), real_tiniest(type),
                              real_round(type, stored.high.real));
    memory_store(address->memory, &machine->now, offset, type, &stored, certain);
    return stored;
}

static void store_doubtfully(Machine *machine, const Statement *statement, const Address *address,
                             const Shape *shape, int64_t position, const Number *value) {
    Candidates candidates = candidates_at(machine, address, shape, position);
    for (int64_t i = 0; i < candidates.count; i++)
        store_one(machine, statement, address, candidate_offset(machine, &candidates, i), value,
                  false);
}

static Narrowing stored_narrowing(const Statement *statement, const Tile *value) {
    ScalarType type = statement->access->type;
    bool rounds = statement->kind == STATEMENT_ATOMIC && type_is_float(type) && type < TYPE_F32;
    return rounds
               ? narrowing_either(value->origin.narrowing, (Narrowing){real_epsilon(type), 1, true})
               : value->origin.narrowing;
}

void store_tile(Machine *machine, const Statement *statement, Address *address, const Shape *shape,
                const Tile *value, const Tile *condition, Tile *found) {
    machine_spend(machine, locate(machine, address, shape, statement->location),
                  statement->location);
    Memory *memory = address->memory;
    memory->narrowing = narrowing_either(memory->narrowing, stored_narrowing(statement, value));
    Races *races = machine->races;
    Race *race = &machine->evaluation->race;
    Number yes = integer_exact(1), zero = integer_exact(0);
    for (int64_t i = 0; found && i < found->count; i++)
        found->items[i] = zero;
    Stored stored = {0};
    Walk walk;
    walk_start(&walk, shape, shape, &value->shape, condition ? &condition->shape : NULL);
    for (; walk.length; walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            int64_t position = walk.at[0] + i * walk.step[0], offset = address->offsets[position];
            const Number *item = &value->items[walk.at[1] + i * walk.step[1]];
            const Number *holds =
                condition ? &condition->items[walk.at[2] + i * walk.step[2]] : &yes;
            bool certain = holds->low.integer && !machine->doubts;
            if (!holds->high.integer || (offset == OUTSIDE && !certain))
                continue;
            if (offset == OUTSIDE) {
                note_dropped(machine, statement, address, shape, position);
                continue;
            }
            if (address->updates && certain && offset != DOUBTFUL)
                note_update(machine, statement, address, shape, position, item);
            int64_t racing = races->stores;
            digest_store(&stored, offset, item, certain);
            stored.anything |= races->repeating && number_is_anything(address->access->type, item);
            Number old = number_anything(address->access->type, zero.value);
            if (offset == DOUBTFUL)
                store_doubtfully(machine, statement, address, shape, position, item);
            else
                old = store_one(machine, statement, address, offset, item, certain);
            if (found)
                found->items[position] =
                    holds->low.integer ? old : number_either(address->access->type, &old, &zero);
            if (races->stores != racing && !race->element)
                *race = (Race){statement->location, element_text(machine, address, shape, position),
                               false};
        }
    }
    note_stored(machine, &stored);
}
