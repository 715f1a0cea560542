/* The PTX for each operation that is left after legalising. */
#ifndef PTXLOOM_GENERATOR_CODEGEN_SELECT_H
#define PTXLOOM_GENERATOR_CODEGEN_SELECT_H

#include "generator/ir/unit.h"

typedef struct Selection {
    const char
        *text; /* in the notation of notation.h; NULL if the result is the operand's own register */
    Value *operands[4];
    int count;
    bool takes_immediates;
} Selection;

Selection select_operation(Unit *unit, const Value *value);

/* f16 and bf16 have registers of 16 bits. Narrow integers and fp8 lie in 32, extended by their
 * sign. */
static inline bool is_half(ScalarType type) {
    return type == TYPE_F16 || type == TYPE_BF16;
}

#endif
