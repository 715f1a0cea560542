/* Registers, and the notation in which instructions are written:
 *
 *     $0 $1 ...   operands             #0 #1 ...   results
 *     $T          the result's type    $S $U       the types of operands 0 and 1
 *     $B          the result's bits    $+          the value's constant, as an offset
 *     ~p0 ~h0 ~r0 ~d0 ~L0              a new predicate, register of 16, 32 or 64 bits, or label */
#ifndef PTXLOOM_GENERATOR_CODEGEN_NOTATION_H
#define PTXLOOM_GENERATOR_CODEGEN_NOTATION_H

#include "generator/ir/ir.h"

enum { MOST_TEMPORARIES = 4 };

typedef enum RegisterClass {
    CLASS_PREDICATE,
    CLASS_16,
    CLASS_32,
    CLASS_64,
    CLASS_LABEL,
    CLASS_COUNT
} RegisterClass;

/* How many of each class an entry has used. */
typedef struct Registers {
    int counts[CLASS_COUNT];
} Registers;

/* A register, or else an immediate. */
typedef struct Operand {
    ScalarType type;
    int number; /* from 1 */
    const Value *constant;
} Operand;

/* What one instruction's notation refers to. */
typedef struct Context {
    Operand result;
    const Operand *operands;
    int64_t offset;
    int temporaries[CLASS_COUNT][MOST_TEMPORARIES];
} Context;

RegisterClass class_of(ScalarType type);
const char *ptx_type(ScalarType type);

/* The number of the first of some new registers or labels. */
int new_registers(Registers *registers, RegisterClass group, int count);
void declare_registers(Text *text, const Registers *registers);

void put_operand(Text *text, Operand operand);

/* Appends an instruction, and the end of its line. */
void put_text(Registers *registers, Text *text, const char *at, Context context);

#endif
