/* A reader for PTX from any compiler.
 *
 * It knows PTX's syntax and scopes, and nothing of what instructions mean, so an opcode that it has
 * never seen reads like any other. What comes out is flat: a function is one array of instructions,
 * its nested { } scopes are gone, and every name is resolved. A register is an index into the
 * function's registers, a label is the index of an instruction, and a variable or function is a
 * pointer. Comments, pragmas and debug sections are dropped, and an operand such as `%r + 1`
 * becomes an add before its instruction.
 *
 *     @!%p1 ld.global.v2.f32 {%f1, %f2}, [%rd3+8];
 *
 * has the opcode "ld", the modifiers "global", "v2" and "f32", a negated guard, and two operands: a
 * PTX_VECTOR of two registers, and a PTX_ADDRESS whose one element is a register, at offset 8. */
#ifndef PTXLOOM_VERIFIER_PTX_PTX_H
#define PTXLOOM_VERIFIER_PTX_PTX_H

#include "base/arena.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* The enumerator, the name, the width in bits, and the class: b for untyped bits, u and s for
 * integers, f for floats and their packs, and p for predicates. A float of 6 bits takes a byte. */
#define PTX_TYPES(X)                   \
    X(PTX_PRED, "pred", 1, 'p')        \
    X(PTX_B8, "b8", 8, 'b')            \
    X(PTX_B16, "b16", 16, 'b')         \
    X(PTX_B32, "b32", 32, 'b')         \
    X(PTX_B64, "b64", 64, 'b')         \
    X(PTX_B128, "b128", 128, 'b')      \
    X(PTX_U8, "u8", 8, 'u')            \
    X(PTX_U16, "u16", 16, 'u')         \
    X(PTX_U32, "u32", 32, 'u')         \
    X(PTX_U64, "u64", 64, 'u')         \
    X(PTX_U16X2, "u16x2", 32, 'u')     \
    X(PTX_S8, "s8", 8, 's')            \
    X(PTX_S16, "s16", 16, 's')         \
    X(PTX_S32, "s32", 32, 's')         \
    X(PTX_S64, "s64", 64, 's')         \
    X(PTX_S16X2, "s16x2", 32, 's')     \
    X(PTX_F16, "f16", 16, 'f')         \
    X(PTX_F16X2, "f16x2", 32, 'f')     \
    X(PTX_BF16, "bf16", 16, 'f')       \
    X(PTX_BF16X2, "bf16x2", 32, 'f')   \
    X(PTX_TF32, "tf32", 32, 'f')       \
    X(PTX_F32, "f32", 32, 'f')         \
    X(PTX_F32X2, "f32x2", 64, 'f')     \
    X(PTX_F64, "f64", 64, 'f')         \
    X(PTX_E4M3, "e4m3", 8, 'f')        \
    X(PTX_E4M3X2, "e4m3x2", 16, 'f')   \
    X(PTX_E5M2, "e5m2", 8, 'f')        \
    X(PTX_E5M2X2, "e5m2x2", 16, 'f')   \
    X(PTX_E2M3, "e2m3", 8, 'f')        \
    X(PTX_E2M3X2, "e2m3x2", 16, 'f')   \
    X(PTX_E3M2, "e3m2", 8, 'f')        \
    X(PTX_E3M2X2, "e3m2x2", 16, 'f')   \
    X(PTX_E2M1, "e2m1", 4, 'f')        \
    X(PTX_E2M1X2, "e2m1x2", 8, 'f')    \
    X(PTX_UE8M0, "ue8m0", 8, 'f')      \
    X(PTX_UE8M0X2, "ue8m0x2", 16, 'f') \
    X(PTX_UE4M3, "ue4m3", 8, 'f')

typedef enum PtxType {
    PTX_NO_TYPE,
#define X(enumerator, name, bits, class) enumerator,
    PTX_TYPES(X)
#undef X
        PTX_TYPE_COUNT
} PtxType;

typedef enum PtxSpace {
    PTX_GENERIC, /* no space is named */
    PTX_GLOBAL,
    PTX_SHARED, /* .shared and .shared::cta */
    PTX_SHARED_CLUSTER,
    PTX_LOCAL,
    PTX_CONST,
    PTX_PARAM
} PtxSpace;

typedef enum PtxOperandKind {
    PTX_REGISTER, /* `index` into the function's registers; `negated` for !p */
    PTX_SPECIAL,  /* a special register, by `name`, as "%tid.x" */
    PTX_INTEGER,  /* `integer` */
    PTX_FLOAT32,  /* a 0f literal, whose bits are in `integer` */
    PTX_FLOAT64,  /* a 0d or decimal literal, whose bits are in `integer` */
    PTX_VARIABLE, /* the address of `variable`, plus `integer` */
    PTX_FUNCTION, /* `function` */
    PTX_LABEL,    /* `index` of the instruction that follows it, which may be one past the last */
    PTX_SINK,     /* _, and the prototype of an indirect call */
    PTX_VECTOR,   /* {elements} */
    PTX_LIST,     /* (elements), in a call; or the labels of a .branchtargets */
    PTX_PAIR,     /* elements[0]|elements[1] */
    PTX_ADDRESS   /* [elements[0] + integer, elements[1]...]: the base is a register, a variable or
                     the integer 0, and a tensor's coordinates follow it as a vector */
} PtxOperandKind;

typedef struct PtxOperand {
    PtxOperandKind kind;
    bool negated;
    bool has_minus; /* -a, in a video instruction */
    bool generic;   /* generic(variable), in an initialiser */
    int index;
    int64_t integer;
    const char *name;     /* as written, for all that has one */
    const char *selector; /* "b0" for a.b0, in a video instruction */
    const struct PtxVariable *variable;
    const struct PtxFunction *function;
    VEC(struct PtxOperand) elements;
} PtxOperand;

typedef struct PtxRegister {
    const char *name; /* not unique: each scope may declare its own */
    PtxType type;     /* PTX_NO_TYPE if a fragment never declared it */
} PtxRegister;

typedef struct PtxVariable {
    const char *name;
    PtxSpace space; /* PTX_GENERIC if a fragment never declared it */
    PtxType type;
    int64_t bytes; /* 0 for an array of no stated size, such as dynamic shared memory */
    int alignment;
    int line;
    int id; /* from 0, and unique in the module */
    bool is_extern, is_array;
    int register_index, register_count; /* of a function's .reg parameter; otherwise -1 and 0 */
    VEC(PtxOperand) initialiser;        /* one for each element, with braces flattened */
} PtxVariable;

typedef struct PtxInstruction {
    const char *name;            /* the opcode with its modifiers, as "ld.global.v2.f32" */
    const char *opcode;          /* "ld" */
    VEC(const char *) modifiers; /* without their dots, in order, types included */
    VEC(PtxOperand) operands;
    int guard; /* a register, or -1 */
    bool guard_negated;
    int line, column;        /* in the PTX, from 1 */
    const char *source_file; /* from the .loc in force, or NULL */
    int source_line, source_column;
} PtxInstruction;

typedef struct PtxFunction {
    const char *name;
    int line;
    int index;     /* among the module's functions */
    bool is_entry; /* a kernel, and not a device function */
    bool has_body;
    VEC(PtxVariable *) params, results;
    VEC(PtxVariable *) variables; /* declared in the body, in any scope */
    VEC(PtxRegister) registers;   /* only those that are used */
    VEC(PtxInstruction) instructions;
    int max_threads[3], required_threads[3], required_cluster[3]; /* all 0 where not stated */
    int max_registers, min_blocks, max_cluster_rank;
    bool explicit_cluster;
} PtxFunction;

typedef struct PtxModule {
    int version;                  /* 84 for ".version 8.4"; 0 in a fragment without one */
    const char *target;           /* "sm_90a", or NULL in a fragment without one */
    int address_size;             /* 0 where not stated */
    int variable_count;           /* in the whole module: one more than the largest id */
    VEC(PtxVariable *) variables; /* declared outside functions */
    VEC(PtxFunction *) functions; /* a declaration and its definition are one */
} PtxModule;

typedef enum PtxStrictness {
    PTX_STRICT,
    /* For hand-written fragments: the header is optional, undeclared names become registers (or
     * variables, as an address's base without a %), an undefined label leads to the function's end,
     * semicolons and closing braces may be missing at the end of a line or of the text, and
     * statements outside any function make an entry named "fragment". */
    PTX_LENIENT
} PtxStrictness;

typedef struct PtxError {
    int line, column;
    const char *message;
} PtxError;

/* Reads a module from text that ends in a zero byte. All of it lives in the arena. On bad input it
 * returns NULL, and describes the first mistake. */
PtxModule *ptx_read(Arena *arena, const char *text, PtxStrictness strictness, PtxError *error);

const PtxFunction *ptx_find_function(const PtxModule *module, const char *name);

/* Types and spaces by their names, which have no dot. An unknown name gives PTX_NO_TYPE or
 * PTX_GENERIC. */
PtxType ptx_type_named(const char *name);
PtxSpace ptx_space_named(const char *name);
const char *ptx_type_name(PtxType type);
int ptx_type_bits(PtxType type);
char ptx_type_class(PtxType type);

bool ptx_is(const PtxInstruction *instruction, const char *opcode);
bool ptx_has_modifier(const PtxInstruction *instruction, const char *modifier);

/* The instruction's n-th type or space modifier, from 0, or else PTX_NO_TYPE or PTX_GENERIC. The
 * destination's comes first: cvt.f32.s8, cp.async.ca.shared.global. */
PtxType ptx_instruction_type(const PtxInstruction *instruction, int n);
PtxSpace ptx_instruction_space(const PtxInstruction *instruction, int n);

/* 2, 4 or 8 from a .v2, .v4 or .v8 modifier, and otherwise 1. */
int ptx_vector_length(const PtxInstruction *instruction);

/* Whether the registers of the first operand are written. No other operand ever is, and all others
 * are read. (wgmma.mma_async may read its first operand as well.) */
bool ptx_writes_first_operand(const PtxInstruction *instruction);

#endif
