/* Threads load an operand, or compute it, and store it to shared memory themselves. */
#include "generator/engines/engines.h"

static const char *why_not(Unit *unit, const Value *store) {
    (void)unit, (void)store;
    return NULL;
}

static void adopt(Unit *unit, Value *store) {
    (void)unit;
    store->buffer->copy = &plain_engine;
}

const CopyEngine plain_engine = {"plain", .why_not = why_not, .adopt = adopt};
