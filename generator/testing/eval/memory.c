/* The evaluator runs blocks one after another, but a device runs them in no order. So a cell
 * remembers who stored to it. A store from another block, or from another position of the same
 * statement, does not replace what is there: it becomes a rival, and either may win. */
#include "generator/testing/eval/memory.h"

#include "generator/testing/eval/total.h"

enum { SEVERAL = -1 }; /* in place of a block's number */

/* Of stores that may not even have happened. Further ones share an interval. */
enum { MOST_RIVALS = 16 };

typedef struct Pending {
    Total total;
    int64_t terms;
} Pending;

typedef struct Cell {
    Outcome latest;        /* with its rivals behind it */
    const Outcome *others; /* the tail of those rivals that other blocks stored */
    Pending *pending;      /* atomic float additions, which take the place of `latest` */
    int64_t statement;     /* 0 if nothing has been stored */
    int64_t writer, reader;
    ScalarType type;
    bool added, shared; /* in the writer's pass: by an atomic; by more than one block */
    bool mixed;         /* in that pass, by atomics of different operations */
    uint8_t operation;  /* of the latest atomic */
    uint8_t rivals;     /* how many have been listed, up to MOST_RIVALS */
    bool overwritten;   /* by a plain store, in that pass */
} Cell;

void memory_make_writable(Memory *memory, int64_t size, ElementType type) {
    memory->granule = type.record ? 1 : (int)type.bytes;
    memory->high_halves = size / memory->granule + 1;
    memory->cells =
        NEW_ARRAY(memory->arena, Cell,
                  memory->high_halves * (type.record && type.record->has_halves ? 2 : 1));
}

static Cell *cell_at(const Memory *memory, int64_t offset) {
    return &memory->cells[offset & HIGH_HALF ? offset - HIGH_HALF + memory->high_halves
                                             : offset / memory->granule];
}

/* What another block left in a shared tensor is gone. */
static Cell *own_cell(const Memory *memory, const Moment *now, int64_t offset) {
    Cell *cell = cell_at(memory, offset);
    if (memory->per_block && cell->writer != now->block)
        *cell = (Cell){.statement = 0};
    return cell;
}

static Number original(const Memory *memory, int64_t offset, ScalarType type) {
    return memory->bytes ? number_exact(scalar_at(type, memory->bytes, offset))
                         : number_anything(type, (Constant){0});
}

static Number pending_sum(const Cell *cell) {
    double terms = (double)cell->pending->terms;
    Summation summation = {.type = cell->type, .terms = terms, .steps = 2 * terms};
    Number sum = total_finish(&cell->pending->total, &summation);
    if (cell->type == TYPE_F32 && !real_is_exact(&sum))
        return real_widen(TYPE_F32, sum, terms * 0x1p-126); /* atomics flush subnormals */
    Arithmetic rounding = {OP_CAST, cell->type, .operand_types = {TYPE_F64}};
    return number_cast(&rounding, &sum, NULL, NULL);
}

/* All that a cell may hold as one number, read as `type`, which differs only under `aliases`. */
static Number contents(const Cell *cell, ScalarType type) {
    Number number = cell->pending ? pending_sum(cell) : cell->latest.number;
    for (const Outcome *rival = cell->latest.next; rival; rival = rival->next)
        number = number_either(cell->type, &number, &rival->number);
    if (type == cell->type)
        return number;
    Arithmetic bits = {OP_BITS, type, .operand_types = {cell->type}, .origins[0].computed = true};
    return number_bits(&bits, &number, NULL, NULL);
}

/* ---- Races ---- */

typedef struct RaceKey {
    int64_t pass_start, memory, offset;
} RaceKey;

static void note_writer(Memory *memory, const Moment *now, int64_t offset, Cell *cell) {
    bool again = cell->writer >= now->pass_start;
    cell->shared = again && (cell->shared || cell->writer != now->block);
    cell->writer = now->block;
    cell->statement = now->statement;
    int64_t reader = cell->reader < 0 ? -cell->reader : cell->reader;
    if (reader < now->pass_start || cell->reader == now->block)
        return;
    RaceKey key = {now->pass_start, memory->id, offset};
    int64_t writer = cell->shared ? SEVERAL : now->block;
    map_put_bytes(&memory->races->writers, &key, sizeof key,
                  arena_copy(memory->races->writers.arena, &writer, sizeof writer));
    memory->races->found = true;
}

/* Notes the reader, whose number is negated if it is not the pass's only one. */
static bool load_races(const Memory *memory, const Moment *now, int64_t offset, Cell *cell) {
    bool alone = cell->reader == now->block ||
                 (cell->reader < now->pass_start && -cell->reader < now->pass_start);
    cell->reader = alone ? now->block : -now->block;
    if (cell->writer >= now->pass_start && (cell->shared || cell->writer != now->block))
        return true;
    if (!memory->races->writers.count)
        return false;
    RaceKey key = {now->pass_start, memory->id, offset};
    const int64_t *writer = map_get_bytes(&memory->races->writers, &key, sizeof key);
    return writer && *writer != now->block;
}

/* ---- Accesses ---- */

Number memory_load(Memory *memory, const Moment *now, int64_t offset, ScalarType type) {
    if (!memory->cells)
        return original(memory, offset, type);
    Cell *cell = own_cell(memory, now, offset);
    Number number = cell->statement ? contents(cell, type) : original(memory, offset, type);
    memory->reloads += cell->statement != 0;
    if (!load_races(memory, now, offset, cell))
        return number;
    memory->races->found = true;
    if (!memory->races->repeating)
        return number;
    memory->races->loads++;
    return number_anything(type, number.value);
}

static void keep_as_rival(Memory *memory, Cell *cell, const Number *winner) {
    const Number *loser = &cell->latest.number;
    if (loser->low.integer != winner->low.integer || loser->high.integer != winner->high.integer)
        cell->latest.next = arena_copy(memory->arena, &cell->latest, sizeof cell->latest);
}

void memory_store(Memory *memory, const Moment *now, int64_t offset, ScalarType type,
                  const Number *value, bool certain) {
    Cell *cell = own_cell(memory, now, offset);
    bool in_pass = cell->writer >= now->pass_start;
    bool foreign = in_pass && cell->writer != now->block;
    bool races_atomic = in_pass && cell->added && (foreign || cell->shared);
    if (!cell->statement || cell->pending || cell->type != type) {
        Number before = cell->statement ? contents(cell, type) : original(memory, offset, type);
        cell->latest = (Outcome){before, NULL};
        cell->others = NULL;
    }
    if (!in_pass)
        cell->others = NULL;
    Number number = *value;
    cell->rivals = certain ? 0 : cell->rivals + (cell->rivals < MOST_RIVALS);
    if (cell->rivals == MOST_RIVALS && !foreign && !cell->others)
        number = number_either(type, value, &cell->latest.number);
    else if (foreign || !certain || cell->statement == now->statement)
        keep_as_rival(memory, cell, value);
    else
        cell->latest.next = cell->others;
    if (foreign)
        cell->others = cell->latest.next;
    cell->latest.number = races_atomic ? number_anything(type, value->value) : number;
    cell->type = type;
    cell->pending = NULL;
    cell->overwritten = in_pass;
    cell->added = races_atomic;
    memory->races->stores += races_atomic;
    note_writer(memory, now, offset, cell);
}

const Number *memory_just_stored(const Memory *memory, const Moment *now, int64_t offset) {
    const Cell *cell = cell_at(memory, offset);
    return cell->statement == now->statement && !cell->rivals ? &cell->latest.number : NULL;
}

/* ---- Atomics ---- */

static Number found_by(const Memory *memory, const Moment *now, int64_t offset,
                       const Statement *atomic, const Cell *cell) {
    ScalarType type = atomic->access->type;
    Map *contended = memory->races->contended;
    RaceKey key = {memory->per_block ? -now->block : now->pass_start, memory->id, offset};
    if (contended && cell->writer >= now->pass_start &&
        (cell->writer != now->block || cell->statement == now->statement))
        map_put_bytes(contended, &key, sizeof key, contended);
    if (!atomic->local)
        return integer_exact(0);
    Number found = cell->statement ? contents(cell, type) : original(memory, offset, type);
    return map_get_bytes(contended, &key, sizeof key) ? number_anything(type, found.value) : found;
}

/* Float additions are gathered, since their order is free. Any other atomic is exact. */
static void combine(Memory *memory, Cell *cell, Operation operation, const Number *value,
                    bool certain) {
    ScalarType type = cell->type;
    if (operation != OP_ADD || !type_is_float(type)) {
        Arithmetic arithmetic = {operation, type, .operand_types = {type, type}};
        Number *held = &cell->latest.number;
        Number next = arithmetic_operator(&arithmetic)(&arithmetic, held, value, value);
        *held = certain ? next : number_either(type, &next, held);
        return;
    }
    if (!cell->pending) {
        cell->pending = NEW(memory->arena, Pending);
        total_add(&cell->pending->total, &cell->latest.number);
    }
    Number zero = integer_exact(0), term = certain ? *value : number_either(type, value, &zero);
    total_add(&cell->pending->total, &term);
    total_note_peak(&cell->pending->total);
    cell->pending->terms++;
}

Number memory_update(Memory *memory, const Moment *now, int64_t offset, const Statement *atomic,
                     const Number *value, bool certain) {
    Cell *cell = own_cell(memory, now, offset);
    ScalarType type = atomic->access->type;
    Number found = found_by(memory, now, offset, atomic, cell);
    bool in_pass = cell->writer >= now->pass_start, foreign = in_pass && cell->writer != now->block;
    bool races_store = foreign && !cell->added;
    memory->races->stores += races_store;
    if (!in_pass)
        cell->mixed = false;
    else if (cell->added && cell->operation != atomic->operation)
        cell->mixed = true;
    if (!cell->pending || cell->type != type || atomic->operation != OP_ADD) {
        Number before = cell->statement ? contents(cell, type) : original(memory, offset, type);
        cell->latest = (Outcome){before, NULL};
        cell->others = NULL;
        cell->pending = NULL;
    }
    cell->type = type;
    combine(memory, cell, atomic->operation, value, certain);
    if (races_store || (cell->mixed && (foreign || cell->shared))) {
        cell->latest.number = number_anything(type, contents(cell, type).value);
        cell->pending = NULL;
    }
    cell->added = true;
    cell->operation = (uint8_t)atomic->operation;
    note_writer(memory, now, offset, cell);
    return found;
}

bool evaluation_overwrote(const Evaluation *evaluation, const Param *tensor, int64_t offset) {
    const Memory *memory = &evaluation->memories[tensor->index];
    const Cell *cell = cell_at(memory, offset);
    return cell->overwritten && !cell->reader && !cell->added;
}

Narrowing evaluation_narrowing(const Evaluation *evaluation, const Param *tensor) {
    return evaluation->memories[tensor->index].narrowing;
}

bool evaluation_outcome(const Evaluation *evaluation, const Param *tensor, int64_t offset,
                        ScalarType type, Outcome *outcome) {
    const Memory *memory = &evaluation->memories[tensor->index];
    const Cell *cell = memory->cells ? cell_at(memory, offset) : NULL;
    bool stored = cell && cell->statement;
    if (!stored)
        *outcome = (Outcome){original(memory, offset, type), NULL};
    else if (cell->pending || cell->type != type)
        *outcome = (Outcome){contents(cell, type), NULL};
    else
        *outcome = cell->latest;
    return stored;
}
