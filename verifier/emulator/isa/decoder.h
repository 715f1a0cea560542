/* What the families of instructions use to decode themselves.
 *
 * A family's function takes the modifiers that it knows, adds operands to the op in hand, and emits
 * it with a handler. A modifier that nobody has taken by then is an error, so nothing is ever
 * ignored by accident. Sets of words are written "a|b|c". Errors unwind with longjmp. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_ISA_DECODER_H
#define PTXLOOM_VERIFIER_EMULATOR_ISA_DECODER_H

#include "base/map.h"
#include "verifier/emulator/isa/decode.h"
#include "verifier/emulator/machine/machine.h"

enum {
    FRAME_HEADER_BYTES =
        16, /* a device function's frame starts with its caller's op, frame and stack */
    ARGUMENT_ALIGNMENT = 16 /* then come its results, and then its parameters */
};

/* A function that the kernel may run. */
typedef struct Routine {
    const PtxFunction *function;
    Slot *slots; /* for each register, its first */

    Slot first_slot, end_slot;
    int frame_bytes;
    int saved_at; /* if it may be re-entered, where its frame keeps its slots during a call */
} Routine;

typedef VEC(Operand) Operands;

typedef struct Decoder {
    Arena *arena;
    const Image *image;
    Program *program;
    Report *report;
    jmp_buf on_error;

    VEC(Routine *) routines;
    int64_t *offsets; /* by id, of shared, local and parameter variables */
    int *first_ops;   /* by function index; 0 if it is not here, and the last is followed by -1 */
    Map constants, specials;

    const Routine *routine;
    int *instruction_ops; /* for each of its instructions, the first op */
    const PtxInstruction *instruction;
    uint64_t taken; /* a bit for each of its modifiers */
    int scratch_used;
    Op op;
    Operands in, out;
    bool jumps; /* `op.target` is the index of an instruction, to become that of an op */
    VEC(int) jumping_ops;
} Decoder;

typedef void Family(Decoder *decoder);

_Noreturn void decode_fail(Decoder *decoder, const char *format, ...) PRINTF_LIKE(2, 3);

/* ---- decoder.c: modifiers, and emitting */

/* A word's position in a set, which ends at a space or a ?, or -1. */
int position_in(const char *set, const char *word);

/* Takes the first modifier that is in a set and is not taken yet. Gives its position, or -1. */
int take_one(Decoder *decoder, const char *set);
int need_one(Decoder *decoder, const char *set);
bool take(Decoder *decoder, const char *set);

/* The same for a modifier that is a type, or a state space. */
PtxType take_type(Decoder *decoder, const char *set);
PtxType need_type(Decoder *decoder, const char *set);
PtxSpace take_space(Decoder *decoder, const char *set);

/* Takes a modifier such as m16n8k16. */
void need_shape(Decoder *decoder, int *m, int *n, int *k);

/* Takes memory-order, scope and cache modifiers, and says how many operands a cache policy adds. */
int take_memory_hints(Decoder *decoder);
bool all_modifiers_taken(const Decoder *decoder);

void need_target(Decoder *decoder, int target, int version);

/* For what only targets with a suffix have: those of one family, such as 100, or of 100 and later
 * if `family` is 0. */
void need_family(Decoder *decoder, int family, int version);

/* Appends the op in hand, and starts another for the same instruction. */
void emit(Decoder *decoder, Handler *handler);

/* ---- operands.c */

typedef enum Role {
    PLAIN = 0,
    STEERS = 1,      /* see Operand */
    SELECTS = 2,     /* see Operand */
    MAY_BE_WIDER = 4 /* the register, than the type */
} Role;

int operand_count(const Decoder *decoder);
void need_operands(Decoder *decoder, int least, int most);
const PtxOperand *operand(Decoder *decoder, int index);
int64_t need_integer(Decoder *decoder, const PtxOperand *given);
bool is_predicate(const Decoder *decoder, const PtxOperand *given);

Operand constant_operand(Decoder *decoder, uint64_t value, int bits);
Operand scratch_operand(Decoder *decoder, PtxType type);

/* These may first emit ops of their own, and leave the op in hand as it is. */
Operand input_operand(Decoder *decoder, const PtxOperand *given, PtxType type, int role);
Operand output_operand(Decoder *decoder, const PtxOperand *given, PtxType type, int role);

void push_input(Decoder *decoder, Operand input);
void push_output(Decoder *decoder, Operand output);
void add_input(Decoder *decoder, const PtxOperand *given, PtxType type, int role);
void add_output(Decoder *decoder, const PtxOperand *given, PtxType type, int role);

/* A vector of `count`, with or without braces if that is 1. A b128 adds two operands of 64 bits. */
void add_inputs(Decoder *decoder, const PtxOperand *given, int count, PtxType type, int role);
void add_outputs(Decoder *decoder, const PtxOperand *given, int count, PtxType type, int role);

/* The two outputs of d|p. The second is the sink if there is only d. */
void add_output_pair(Decoder *decoder, const PtxOperand *given, PtxType type);

/* Adds an address in a space, and returns the space that it is really in: the parameters of device
 * functions are in local memory. */
PtxSpace add_address(Decoder *decoder, const PtxOperand *given, PtxSpace space);
void add_frame_address(Decoder *decoder, int64_t offset);
PtxSpace variable_space(const Decoder *decoder, const PtxVariable *variable);

/* ---- layout.c */

/* Finds the routines, and places their registers and variables. */
void lay_out_program(Decoder *decoder);
int64_t argument_end(int64_t offset, int64_t bytes);

/* ---- lanewise.c */

/* A form of an instruction that is a function of each lane's own inputs. */
typedef struct Form {
    const char *opcode;
    /* Sets with spaces between. A ? after one makes it optional, and a # before one puts the
     * position of the modifier that is there into the op's mode. */
    const char *modifiers;
    const char *types; /* a set, and for some a second, for the source type */
    /* A letter for the result and each input: t for the type, s for the source type, w for twice
     * the type's width, u for 32 bits and p for a predicate. A capital marks one that selects. */
    const char *operands;
    Scalar *scalar;
    Spread spread;
    double (*real)(const Op *op, const double *x); /* for each element, where `scalar` asks */
} Form;

/* Each ends in a row of zeros. */
extern const Form integer_forms[], bit_forms[], float_forms[];

/* False if no form has the opcode. */
bool decode_lanewise(Decoder *decoder);

/* Emits the op in hand, as `opcode` if there is a fast path for that, or else lane by lane. */
void emit_lanewise(Decoder *decoder, const char *opcode, Scalar *scalar, Spread spread);

/* Emits `result = opcode(a, b)` for mov, add, and, or or xor, before the op in hand. */
void emit_micro_op(Decoder *decoder, const char *opcode, Operand result, Operand a, Operand b);

Handler *find_fast_path(const char *opcode, const Op *op);
extern const int fast_path_count;

/* ---- The other families */

Family decode_mov, decode_cvt, decode_cvta, decode_isspacep, decode_mapa, decode_getctarank;
Family decode_setp, decode_set, decode_carry, decode_lop3, decode_video;
Family decode_ld, decode_st, decode_atom, decode_hint, decode_createpolicy, decode_cp;
Family decode_bra, decode_brx, decode_call, decode_ret, decode_exit, decode_trap, decode_nanosleep;
Family decode_shfl, decode_vote, decode_match, decode_redux, decode_elect, decode_activemask;
Family decode_barrier, decode_fence, decode_mbarrier, decode_setmaxnreg, decode_griddepcontrol;
Family decode_ldmatrix, decode_stmatrix, decode_movmatrix, decode_mma, decode_wmma, decode_wgmma;
Family decode_bulk_copy, decode_copy_arrive, decode_remote_store, decode_tensormap, decode_stack;
Family decode_tcgen05, decode_launch_control;

/* Loads a device function's .reg parameters, as its first ops. */
void decode_prologue(Decoder *decoder);

/* Emits a move between registers and the frame, for the operands in hand. */
void emit_frame_access(Decoder *decoder, int bytes, bool is_store);

#endif
