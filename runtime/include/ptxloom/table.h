/* The launch table: all that the runtime knows of a kernel. Generated C files hold one as constant
 * data, and `ptxloom run` builds the same one in memory. Programs need not include this header.
 *
 * Whatever depends on a launch's arguments is worked out by a short list of steps over numbered
 * 64-bit slots. The first slots hold the arguments, the next the table's constants, and the next
 * the address of scratch. From version 2, the next holds the device's multiprocessors. Steps fill
 * the rest. Shapes, grids and the arguments of PTX entries are then just slot numbers. For
 * `x: in f32[M, N]`, `require: [N % 4 == 0]` and `grid: {m: M by 8}`:
 *
 *     slots 0 1 2: x M N     slots 3 4: the constants 3 and 1     slots 5 6: scratch and SMS
 *     step 0: TEST_CLEAR 2, 3        stops unless (N & 3) == 0
 *     step 1: 7 = CEIL_SHIFT 1, 3    ceil_div(M, 8)
 *     x: extents 1 2, strides 2 4;   grid: 7 4 4
 *
 * Files that users have committed must build and run with every later runtime, and a later file
 * must at least build with this one, to be refused with a message. So no struct here will ever
 * change, and no number will change its meaning. The format grows by new operations and new
 * *extras*, and a table's `version` is the oldest that has all that it uses.
 *
 * Extras are NULL, or records that end with a 0: a tag, a count, and that many words, which may
 * number slots. */
#ifndef PTXLOOM_TABLE_H
#define PTXLOOM_TABLE_H

#include <ptxloom/ptxloom.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The newest version that this runtime reads. */
#define PTXLOOM_TABLE_VERSION 2

/* A slot holds an integer extended to 64 bits by its sign, a bool as 0 or 1, or a float's bits. */
enum {
    /* These write no slot. They stop the steps unless a != 0, (a & b) == 0, a == b, and so on. */
    PTXLOOM_OP_TEST,
    PTXLOOM_OP_TEST_CLEAR,
    PTXLOOM_OP_TEST_EQ,
    PTXLOOM_OP_TEST_LT,
    PTXLOOM_OP_TEST_LE,
    /* These stop the steps where a signed result overflows, having written it wrapped. */
    PTXLOOM_OP_ADD_EXACT,
    PTXLOOM_OP_SUB_EXACT,
    PTXLOOM_OP_MUL_EXACT,
    PTXLOOM_OP_SHL_EXACT,
    /* These are signed, and wrap, divide and shift as a spec does. */
    PTXLOOM_OP_ADD,
    PTXLOOM_OP_SUB,
    PTXLOOM_OP_MUL,
    PTXLOOM_OP_DIV,
    PTXLOOM_OP_MOD,
    PTXLOOM_OP_CEIL_DIV,
    PTXLOOM_OP_CEIL_SHIFT, /* ceil div(a, 1 << b) */
    PTXLOOM_OP_MIN,
    PTXLOOM_OP_MAX,
    PTXLOOM_OP_AND,
    PTXLOOM_OP_OR,
    PTXLOOM_OP_XOR,
    PTXLOOM_OP_SHL,
    PTXLOOM_OP_SHR,
    PTXLOOM_OP_BIT_LENGTH,
    PTXLOOM_OP_EXTEND, /* copies the sign of a's low b bits upward */
    PTXLOOM_OP_EQ,
    PTXLOOM_OP_NE,
    PTXLOOM_OP_LT,
    PTXLOOM_OP_LE,
    PTXLOOM_OP_WHERE,
    /* Unsigned. */
    PTXLOOM_OP_DIV_U,
    PTXLOOM_OP_MOD_U,
    PTXLOOM_OP_SHR_U,
    PTXLOOM_OP_LT_U,
    PTXLOOM_OP_LE_U,
    /* On doubles. */
    PTXLOOM_OP_ADD_F,
    PTXLOOM_OP_SUB_F,
    PTXLOOM_OP_MUL_F,
    PTXLOOM_OP_DIV_F,
    PTXLOOM_OP_MIN_F,
    PTXLOOM_OP_MAX_F,
    PTXLOOM_OP_EQ_F,
    PTXLOOM_OP_LT_F,
    PTXLOOM_OP_LE_F,
    PTXLOOM_OP_FLOOR_F,
    PTXLOOM_OP_ROUND_F,
    /* Conversions to and from a double. */
    PTXLOOM_OP_SIGNED_TO_F, /* with b set, rounded so that a later ENCODE_F is the only rounding */
    PTXLOOM_OP_UNSIGNED_TO_F,
    PTXLOOM_OP_F_TO_SIGNED, /* truncates and saturates */
    PTXLOOM_OP_F_TO_UNSIGNED,
    PTXLOOM_OP_ENCODE_F, /* to the bits of the narrower float type b */
    PTXLOOM_OP_DECODE_F
};

enum {
    PTXLOOM_TYPE_BOOL,
    PTXLOOM_TYPE_I8,
    PTXLOOM_TYPE_U8,
    PTXLOOM_TYPE_I16,
    PTXLOOM_TYPE_U16,
    PTXLOOM_TYPE_I32,
    PTXLOOM_TYPE_U32,
    PTXLOOM_TYPE_I64,
    PTXLOOM_TYPE_U64,
    PTXLOOM_TYPE_E4M3,
    PTXLOOM_TYPE_E5M2,
    PTXLOOM_TYPE_BF16,
    PTXLOOM_TYPE_F16,
    PTXLOOM_TYPE_F32,
    PTXLOOM_TYPE_F64,
    PTXLOOM_TYPE_RECORD,
    PTXLOOM_TYPE_U4,
    PTXLOOM_TYPE_I4,
    PTXLOOM_TYPE_E2M1,
    PTXLOOM_TYPE_E8M0
};

enum { PTXLOOM_DIM, PTXLOOM_SCALAR, PTXLOOM_IN, PTXLOOM_OUT, PTXLOOM_INOUT };

/* The tags of an entry's extras, and their words. */
enum {
    /* One of the PTX entry's first parameters: the slot of its address, its element's bytes, its
     * swizzle's bytes, and then for each dimension from the innermost, the slot of its extent, the
     * slot of its stride in bytes (unused for the first), and the side of its box. */
    PTXLOOM_EXTRA_TENSOR_MAP = 1,
    /* The blocks loop, so the grid's x is cut to what runs at once: the blocks in a cluster. */
    PTXLOOM_EXTRA_PERSISTENT,
    /* The entry may start before the kernel before it ends. No words. */
    PTXLOOM_EXTRA_DEPENDENT,
    /* The PTX asks for clusters, which not every device can run: the blocks in one. */
    PTXLOOM_EXTRA_CLUSTER = 6
};

/* The tags of a kernel's extras that are the start of a compiled launch stub. No words. A stub with
 * the first tag does not check strided tensors, so the runtime goes by the table instead. */
enum { PTXLOOM_EXTRA_SHORTCUT = 4, PTXLOOM_EXTRA_LAUNCH_STUB };

/* The tags of a tensor's extras. All but the first came with version 2. */
enum {
    /* A launch may leave some of this `out` tensor unstored. No words. */
    PTXLOOM_EXTRA_PARTLY_STORED = 7,
    /* It may be NULL, and then takes no memory. No words. */
    PTXLOOM_EXTRA_OPTIONAL,
    /* A param describes the memory at its address: the bytes of a 4-bit tensor, and the pointers of
     * a table. For those two, these are the slots of the spec's own extents and then its strides.
     */
    PTXLOOM_EXTRA_DECLARED_SHAPE,
    /* It is a table of pointers, which is only read: the kind of the tensors that they point to,
     * and their element's bytes. */
    PTXLOOM_EXTRA_POINTERS
};

/* The tags of a plan's extras, which came with version 2. */
enum {
    /* The spec asks for no such scratch, so a launch that is sharded or cannot have it goes on to
     * the next plan. No words. */
    PTXLOOM_EXTRA_OPTIONAL_SCRATCH = 11,
    /* Steps that never stop, and come before its `when`: where they begin and end. Neighbouring
     * plans share them and leave their results alone, so they need run only once. */
    PTXLOOM_EXTRA_SHARED_STEPS,
    /* Its PTX is compressed: the whole's bytes, the count of patterns, and the count of `#` in
     * them. The image holds the patterns, each a line, and then codes. A code is some digits of
     * five bits counted from ' ', lowest first, and a last of six from '@'. Each line of PTX is the
     * code of its pattern's index, and a code for each `#`. There 0 keeps the `#`, and 1, 2,
     * 3, 4... give the decimal number that stood there at the pattern's last use, at first 0, plus
     * 0, -1, 1, -2... */
    PTXLOOM_EXTRA_COMPRESSED
};

/* Whether generated files compile their launch stubs, which gain nothing without an optimiser. */
#if !defined(PTXLOOM_NO_SHORTCUTS) && (defined(__OPTIMIZE__) || !defined(__GNUC__))
#define PTXLOOM_WITH_SHORTCUTS
#endif

/* What one entry may have, within the 4 KiB of parameters that every device takes. */
enum { PTXLOOM_MOST_ARGUMENTS = 1024, PTXLOOM_MOST_TENSOR_MAPS = 32 };

static inline const uint32_t *ptxloom_next_extra(const uint32_t *extra) {
    return extra + 2 + extra[1];
}

/* NULL if there is none with that tag. */
static inline const uint32_t *ptxloom_find_extra(const uint32_t *extras, uint32_t tag) {
    while (extras && *extras && *extras != tag)
        extras = ptxloom_next_extra(extras);
    return extras && *extras ? extras : NULL;
}

/* Each scratch tensor starts at a multiple of this. */
enum { PTXLOOM_SCRATCH_ALIGNMENT = 256 };

/* An operand that the operation lacks repeats `a`. */
typedef struct ptxloom_step {
    uint16_t operation, result, a, b, c;
} ptxloom_step;

/* A requirement, a schedule's `when` or a guard. It owns the steps from the one before it up to
 * `end`, and is false if any of them stops. */
typedef struct ptxloom_condition {
    const char *text;
    uint32_t end;
} ptxloom_condition;

typedef struct ptxloom_param {
    const char *name;
    const char *declaration; /* such as `in f16[M, K]` */
    uint8_t kind, type;
    uint8_t dense;
    uint16_t rank;
    int32_t aliases;    /* a param's index, or -1 */
    uint32_t end;       /* of the steps that work out its shape */
    uint32_t alignment; /* of an element */
    int64_t element_bytes;
    const uint16_t *shape;  /* slots: the extents, then the strides */
    int64_t split_multiple; /* a dim's shards start at multiples of this; 0 if it cannot be split */
    const char *split_refusal;
    const uint32_t *extras;
} ptxloom_param;

typedef struct ptxloom_entry {
    const char *name;
    uint32_t threads, dynamic_shared_bytes;
    uint16_t grid[3]; /* slots */
    uint16_t argument_count;
    const uint16_t *arguments; /* slots, whose low bytes are passed */
    const uint32_t *extras;
} ptxloom_entry;

/* Code is cut into chunks because compilers limit the length of a string. */
typedef struct ptxloom_chunk {
    const char *bytes;
    uint32_t length;
} ptxloom_chunk;

typedef struct ptxloom_image {
    uint32_t capability; /* of a cubin; 0 for PTX */
    uint32_t chunk_count;
    const ptxloom_chunk *chunks;
} ptxloom_image;

/* One way to run the kernel, and one module. A launch takes the first plan that the device can run
 * and whose conditions hold. Its steps may read the slots of the kernel's checks, and come in this
 * order: the `when`, the size of scratch, the guards, the grids, the entries' arguments. */
typedef struct ptxloom_plan {
    const char *target;
    uint16_t capability, last_capability; /* the devices that run it; no last one if 0 */
    uint16_t ptx_version;
    uint16_t scratch_bytes; /* a slot */
    uint32_t shared_bytes;
    uint32_t begin;
    ptxloom_condition when; /* with no text and no steps if the schedule has none */
    uint32_t scratch_end, guards_end, grids_end, end;
    uint32_t guard_count, entry_count, image_count;
    const ptxloom_condition *guards;
    const ptxloom_entry *entries;
    const ptxloom_image *images; /* the PTX, then any cubins by rising capability */
    const uint32_t *extras;
} ptxloom_plan;

struct ptxloom_kernel {
    uint32_t version;
    const char *name, *key;
    void **state; /* the runtime's own; it starts as NULL */
    uint32_t param_count, constant_count, slot_count, requirement_count, plan_count;
    uint32_t checks_end; /* the steps up to here serve the requirements, then the tensors */
    const ptxloom_param *params;
    const uint64_t *constants;
    const ptxloom_step *steps;
    const ptxloom_condition *requirements;
    const ptxloom_plan *plans;
    const uint32_t *extras;
};

/* What a launch would do. */
typedef struct ptxloom_choice {
    uint32_t plan;
    size_t scratch_bytes;
} ptxloom_choice;

/* Makes a launch's checks and its choice of plan, without a driver. Of `device` it reads the
 * capability, the multiprocessors, the shared memory and the PTX version.
 *
 * `given` is NULL, or says for each param whether its argument is there. A tensor that is not given
 * is taken to be well aligned and apart from the others. A requirement or guard that turns on a
 * missing dim, scalar or optional tensor is taken to hold, and such a `when` to fail.
 *
 * `passed_over` is NULL, or has room for each plan. For those before the chosen one it gets the
 * text of the condition that failed, or NULL where the device cannot run the plan. */
PTXLOOM_API ptxloom_status ptxloom_choose_plan(const ptxloom_kernel *kernel,
                                               const ptxloom_device_info *device,
                                               const ptxloom_argument *arguments, const bool *given,
                                               ptxloom_choice *choice, const char **passed_over);

/* For a binding that holds arrays to their params. Makes a launch's checks, with `given` as above,
 * and fills `shapes` with each tensor's extents and then its strides in elements, as the spec
 * declares them, tensor by tensor. */
PTXLOOM_API ptxloom_status ptxloom_tensor_shapes(const ptxloom_kernel *kernel,
                                                 const ptxloom_argument *arguments,
                                                 const bool *given, int64_t *shapes);

#ifdef __cplusplus
}
#endif

#endif
