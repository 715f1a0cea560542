/* Which values use which, and what that says about a loop's accumulators. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_USES_H
#define PTXLOOM_GENERATOR_ANALYSIS_USES_H

#include "generator/ir/ir.h"

typedef struct Uses {
    ValueMap users; /* a ValueList for each value */
} Uses;

/* Within a region. A FINAL is no use of its carried value. */
Uses find_uses(Graph *graph, const Region *region);

/* Once for each operand that it is. */
ValueList users_of(const Uses *uses, const Value *value);

/* A value that was made since is taken to have just the one use that it was made for. */
static inline bool has_one_use(const Uses *uses, const Value *value) {
    return users_of(uses, value).count <= 1;
}

/* Gives `replacement` the uses of `value` as well. */
void inherit_uses(Uses *uses, const Value *value, const Value *replacement);

/* Whether a value is made from another, by way of pure values alone. */
bool is_made_from(Graph *graph, Value *value, const Value *part);

/* Whether all that a value goes into, by way of pure values, is `user` or one of `others`. */
bool goes_only_into(const Uses *uses, const Value *value, const Value *user, ValueList others);

/* The dots, in order, that add to a carried value in each iteration, if that is all that the loop
 * does with it and with them. Otherwise there are none. */
ValueList accumulating_dots(Graph *graph, const Uses *uses, const Value *carried);

/* The buffers that an op reads: through its operands, and through the loads that those are made of.
 * A loop or branch reads what its merges do.
 * A wait for a dot still reads the dot's. */
BufferList buffers_read_by(Graph *graph, Value *op, bool through_loads);

/* Whether some loads of the graph read a buffer, and so `through_loads` matters. */
bool has_shared_loads(ValueList ops);

#endif
