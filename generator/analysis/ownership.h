/* Which thread touches which element of a tensor that the pass writes. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_OWNERSHIP_H
#define PTXLOOM_GENERATOR_ANALYSIS_OWNERSHIP_H

#include "generator/ir/unit.h"

/* Fills in the owners of a pinned access that has its layout. */
void find_owners(Unit *unit, Value *access);

/* Whether an element that both touch, in whichever iterations of their loops, is touched by one
 * thread.
 */
bool same_owners(const Unit *unit, const Value *a, const Value *b);

#endif
