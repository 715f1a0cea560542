/* A kernel, decoded once into ops that each run a whole warp's 32 lanes.
 *
 * Every value lives in slots, each of 32 bits for each lane. A 64-bit register takes two slots, a
 * predicate holds 0 or 1, and the bits above a narrow value are junk that its readers ignore.
 * Literals, addresses of variables and special registers are slots too, filled before a block
 * starts, so an op never asks what kind of operand it has. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_MACHINE_PROGRAM_H
#define PTXLOOM_VERIFIER_EMULATOR_MACHINE_PROGRAM_H

#include "verifier/ptx/ptx.h"

enum { WARP_SIZE = 32, MAX_OPS = 1 << 20, MAX_PARAMETER_BYTES = 32764 };

typedef uint32_t LaneMask;
#define ALL_LANES 0xffffffffU

typedef struct Lanes {
    _Alignas(64) uint32_t at[WARP_SIZE];
} Lanes;

typedef uint32_t Slot;
enum {
    SLOT_ZERO,
    SLOT_SINK,  /* takes results that nobody wants */
    SLOT_FRAME, /* the local address of the running function's frame */
    SLOT_TAKEN, /* the bytes that alloca has taken, from the far end of the stack */
    SLOT_CARRY,
    SLOT_SCRATCH, /* eight, for instructions that decode to several ops */
    FIXED_SLOTS = SLOT_SCRATCH + 8
};

typedef struct Operand {
    Slot low, high; /* `high` is SLOT_ZERO or SLOT_SINK if there is none */
    uint8_t bits;
    bool is_signed;
    bool steers;  /* an address, a condition or the like: it may not be uninitialised */
    bool selects; /* it says which bits of the other operands reach the result */
} Operand;

/* Modifiers that many instructions share. */
/* clang-format off */
#define OP_FLAGS(X) \
    X(RN, "rn") X(RZ, "rz") X(RM, "rm") X(RP, "rp") X(RNA, "rna") \
    X(RNI, "rni") X(RZI, "rzi") X(RMI, "rmi") X(RPI, "rpi") \
    X(FTZ, "ftz") X(SAT, "sat") X(SATFINITE, "satfinite") X(RELU, "relu") X(NAN, "NaN") \
    X(XORSIGN, "xorsign") X(ABS, "abs") X(APPROX, "approx") X(HI, "hi") X(WIDE, "wide") \
    X(CLAMP, "clamp") X(SHIFTAMT, "shiftamt") X(TRANS, "trans") X(ALIGNED, "aligned") \
    X(ACQUIRE, "acquire") X(RELEASE, "release") X(ACQ_REL, "acq_rel") X(RELAXED, "relaxed") \
    X(VOLATILE, "volatile") X(CTA, "cta") X(CLUSTER, "cluster")
/* clang-format on */

enum {
#define X(name, text) FLAG_INDEX_##name,
    OP_FLAGS(X)
#undef X
};
enum {
#define X(name, text) FLAG_##name = 1 << FLAG_INDEX_##name,
    OP_FLAGS(X)
#undef X
        FLAGS_ATOMIC = FLAG_ACQUIRE | FLAG_RELEASE | FLAG_ACQ_REL | FLAG_RELAXED | FLAG_VOLATILE
};

/* Which lanes must have reached an op before it runs. */
typedef enum Gathering {
    GATHER_NONE,
    GATHER_MEMBERS, /* those in the mask that is its last input */
    GATHER_LIVING,  /* all that have not exited */
    GATHER_ALL      /* all 32 */
} Gathering;

/* How uninitialised bits pass from an op's inputs to its outputs; see sanitizer/poison.c. */
typedef enum Spread {
    SPREAD_ALL,     /* any such bit spoils every output of its lane */
    SPREAD_UPWARD,  /* as a carry does */
    SPREAD_BITWISE, /* to the same position, unless the other inputs decide it */
    SPREAD_MOVED,   /* wherever the op moves the bit */
    SPREAD_PAIRS,   /* each half of a packed result has its own inputs */
    SPREAD_BY_HANDLER
} Spread;

typedef struct Op Op;
typedef struct Warp Warp;

/* Runs an op for the lanes in a mask, which is never empty. */
typedef void Handler(Warp *warp, const Op *op, LaneMask mask);

/* One lane's result, from inputs that are extended to 64 bits as their types say. */
typedef uint64_t Scalar(const Op *op, const uint64_t *x);
enum { MAX_SCALAR_INPUTS = 4 };

struct Op {
    Handler *run;
    const Operand *in, *out; /* the bases of addresses come first among the inputs */
    Slot guard;              /* SLOT_ZERO if there is none */
    LaneMask guard_flip;
    int in_count, out_count;
    Gathering gathering;
    Spread spread;
    uint32_t flags;
    int mode;   /* which of its family's variants it is */
    int bytes;  /* that each lane moves */
    int target; /* the op that it may jump to */
    PtxType type, source_type;
    PtxSpace space;
    bool starts_instruction;
    bool is_mov, is_wgmma; /* which the rules for wgmma's registers treat apart */
    bool is_copy;          /* cp.async or st.async, which those for races do */
    int64_t offsets[3];    /* of its addresses */
    Scalar *scalar;
    const void *detail; /* whatever else its family needs */
    const PtxInstruction *instruction;
    const PtxFunction *function;
};

typedef struct Constant {
    Slot slot;
    uint32_t value;
    bool is_shared_address; /* so the block's rank in its cluster goes in the top bits */
} Constant;

typedef struct SpecialRegister {
    Slot slot;
    int kind, axis; /* see special.c */
} SpecialRegister;

typedef struct Parameter {
    int offset, bytes;
} Parameter;

typedef struct Program {
    const PtxFunction *entry;
    VEC(Op) ops; /* the entry's, and then those of the functions that it may call */
    int slot_count;
    VEC(Constant) constants;
    VEC(SpecialRegister) specials;
    VEC(Slot) unwritten; /* slots that may be read before they are written */
    VEC(Parameter) parameters;
    int parameter_bytes;
    int shared_start;             /* the address of its first byte of shared memory */
    int static_shared_bytes;      /* with the padding before dynamic shared memory */
    int frame_bytes, stack_bytes; /* local memory: the entry's own, and with all its calls */
    int registers;                /* for each thread, where the kernel says; otherwise 0 */
    uint64_t constant_bank;       /* the global address of the module's .const variables */
    int cta_group;                /* of its tcgen05 instructions: 1 or 2, or 0 if it has none */
    bool uses_tensor_memory, uses_wgmma, uses_reserved_shared, cancels_clusters;
} Program;

#endif
