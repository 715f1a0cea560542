/* Tiles, and walking them with their operands broadcast by axis. */
#include "generator/testing/eval/machine.h"

/* Each axis of a walk has at least two positions, so this also bounds how many there are. */
#define MOST_POSITIONS ((int64_t)1 << 28)

/* A run this long repays the cost of starting it. */
enum { LONG_RUN = 8 };

bool shape_has(const Shape *shape, const Cursor *cursor) {
    FOR_EACH (Cursor *const, other, *shape)
        if (*other == cursor)
            return true;
    return false;
}

int64_t shape_count(Machine *machine, const Shape *shape, Location location) {
    int64_t count = 1;
    FOR_EACH (Cursor *const, cursor, *shape) {
        if ((*cursor)->length > MOST_POSITIONS || (count *= (*cursor)->length) > MOST_POSITIONS)
            machine_stop(machine, EVALUATION_TOO_LARGE, location);
    }
    return count;
}

void tile_resize(Machine *machine, Tile *tile, Location location) {
    tile->count = shape_count(machine, &tile->shape, location);
    machine_spend(machine, tile->count + LONG_RUN, location);
    if (tile->count <= tile->capacity && tile->items)
        return;
    if (tile->count > MOST_POSITIONS / 16)
        machine_stop(machine, EVALUATION_TOO_LARGE, location);
    tile->capacity = tile->count > 2 * tile->capacity ? tile->count : 2 * tile->capacity;
    tile->items = NEW_ARRAY(machine->arena, Number, tile->capacity + 1);
}

int64_t shape_step(const Shape *shape, const Cursor *cursor) {
    int64_t step = 1;
    for (int i = shape ? shape->count - 1 : -1; i >= 0; i--) {
        if (shape->items[i] == cursor)
            return step;
        step *= shape->items[i]->length;
    }
    return 0;
}

void walk_start(Walk *walk, const Shape *whole, const Shape *a, const Shape *b, const Shape *c) {
    struct WalkAxis run = {.length = 1};
    walk->rank = 0;
    for (int i = whole->count - 1; i >= 0 && run.length; i--) {
        const Cursor *cursor = whole->items[i];
        struct WalkAxis axis = {
            0,
            cursor->length,
            {shape_step(a, cursor), shape_step(b, cursor), shape_step(c, cursor)}};
        if (!axis.length || (run.length < LONG_RUN && axis.length > run.length)) {
            struct WalkAxis shorter = run;
            run = axis;
            axis = shorter;
        }
        if (axis.length > 1)
            walk->axes[walk->rank++] = axis;
    }
    walk->length = run.length;
    for (int t = 0; t < WALK_TILES; t++) {
        walk->at[t] = 0;
        walk->step[t] = run.step[t];
    }
}

void walk_next(Walk *walk) {
    for (struct WalkAxis *axis = walk->axes; axis < walk->axes + walk->rank; axis++) {
        int64_t move = axis->position + 1 < axis->length ? 1 : -axis->position;
        axis->position += move;
        for (int t = 0; t < WALK_TILES; t++)
            walk->at[t] += move * axis->step[t];
        if (move > 0)
            return;
    }
    walk->length = 0;
}

const Number *tile_item(const Tile *tile, const Shape *whole, int64_t index) {
    int64_t at = 0;
    for (int i = whole->count - 1; i >= 0; i--) {
        const Cursor *cursor = whole->items[i];
        at += index % cursor->length * shape_step(&tile->shape, cursor);
        index /= cursor->length;
    }
    return &tile->items[at];
}
