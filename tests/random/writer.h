/* Writes a random valid spec as text, so that the front end is tested with the rest.
 *
 * The body comes first, and makes up a tensor wherever it wants one; the params are written
 * afterwards. C does not say in which order a call's arguments are worked out, so each call that
 * makes a choice stands in a statement of its own. */
#ifndef PTXLOOM_TESTS_RANDOM_WRITER_H
#define PTXLOOM_TESTS_RANDOM_WRITER_H

#include "base/text.h"
#include "generator/support/types.h"
#include "generator/target/target.h"
#include "tests/random/tape.h"

#define INCLUDED_NAME "beneath.yaml"

/* The cases of a spec, in order. The second rounds the dims to what fast code usually asks for. */
enum { CASE_RAGGED, CASE_ALIGNED, CASE_SMALL, CASE_COUNT };

typedef struct RandomSpec {
    const char *text;
    const char *included; /* the text of INCLUDED_NAME, or NULL */
    int variant;          /* the one to run */
    const Target *target; /* and the device to run it on */
} RandomSpec;

/* One in six is a product of `large` tiles anyhow. The schedules of a `modest` one ask for nothing
 * that takes shared memory or limits registers, so it must always compile. */
RandomSpec write_random_spec(Tape *tape, const Target *target, bool large, bool modest);

enum {
    CLUSTERED_TILE = 64,
    DIM_COUNT = 4,
    MOST_AXES = 12,
    MOST_LOCALS = 20,
    MOST_RANK = 16,
    FIELD_COUNT = 3
};

/* Bit i stands for Scope.axes[i]. */
typedef unsigned AxisSet;

typedef struct RandomAxis {
    const char *name;
    const char *extent; /* of a tensor that it runs along */
    int tile;           /* 0 for a scalar axis */
    const char *index;  /* its name, less the start of its range if that is far from 0 */
} RandomAxis;

typedef struct RandomLocal {
    const char *text; /* with its subscripts */
    ScalarType type;
    AxisSet axes;
    const char *name;
    int rank, order[MOST_AXES]; /* the numbers of its axes in the scope */
} RandomLocal;

/* Passed by value, so that what an inner scope adds ends with it. */
typedef struct Scope {
    RandomAxis axes[MOST_AXES];
    int axis_count, grid_rank;
    int tile_count; /* of those axes */
    RandomLocal *locals[MOST_LOCALS];
    int local_count;
    AxisSet tiles;      /* the tile axes along which a value may vary here */
    int64_t volume;     /* of all the tiles in scope */
    int64_t iterations; /* of all the ranges in scope */
    int64_t steps;      /* the blocks, times the iterations of the loops in scope */
    int depth;          /* how much deeper expressions may go */
    bool is_off_grid;   /* another axis stands in for one of the grid's */
    int indent;
} Scope;

typedef struct RandomTensor {
    const char *name, *kind; /* "in", "out", "inout", "scratch" or "shared" */
    ScalarType type;         /* TYPE_COUNT for the record */
    const char *extents[MOST_RANK];
    int rank;
    const char *strides;
    bool optional;
    bool table; /* of pointers, so that its first subscript must be a scalar */
    int pass;   /* that writes it */
    bool owned; /* its first subscripts are the grid's axes, so blocks do not meet in it */
    const struct RandomTensor *aliases;
    /* For an input: the last pass that read it, and the subscripts if all its loads had the same.
     */
    int read_in;
    const char *read_at;
    bool sealed; /* Blocks of that pass overwrite it through an alias, so it gets no more loads. */
} RandomTensor;

typedef struct RandomDefine {
    const char *head, *value;
    const char *decoy; /* another value of the same type, or NULL */
} RandomDefine;

/* How many axes have been declared, and how many terms have been given a name. */
typedef struct Progress {
    int axes, named;
} Progress;

typedef struct Writer {
    Arena *arena;
    Tape *tape;
    int dims[DIM_COUNT];
    bool products; /* it leans toward what the tensor cores take */
    bool large;    /* and toward the tiles and schedules of wgmma and TMA */
    bool focused;  /* It is little but one GEMM or softmax, so that it keeps to the fast paths. */
    bool indices;  /* or toward arithmetic on axes and dims */
    int cluster;   /* of the schedules, or 0 */
    int names, pass;
    VEC(RandomTensor *) tensors;
    RandomTensor *shared; /* of the pass at hand, once it has been filled; or NULL */
    ScalarType fields[FIELD_COUNT];
    int field_length; /* of the second, which is an array */
    bool has_record, has_defines, has_float_atomics, gathers_locals;
    VEC(RandomDefine) defines;
    VEC(RandomAxis) tiled;
    Progress progress;
    Text body;
} Writer;

typedef struct Term {
    const char *text;
    ScalarType type;
} Term;

extern const char *const dim_names[DIM_COUNT];

#define PICK(writer, array) ((array)[tape_choose((writer)->tape, COUNT_OF(array))])
#define FORMAT(writer, ...) string_format((writer)->arena, __VA_ARGS__)

/* True one time in `odds`, or less often in a spec for clusters, which must keep TMA. */
static inline bool strays(Writer *writer, int odds) {
    return tape_chance(writer->tape, writer->cluster > 1 ? 4 * odds : odds);
}

/* ---- statements.c ---- */

void write_passes(Writer *writer);
void write_line(Writer *writer, const Scope *scope, const char *line);

/* A new local, which is not yet in the scope. */
RandomLocal *new_local(Writer *writer, const Scope *scope, AxisSet axes, ScalarType type);
RandomLocal *declare_as(Writer *writer, Scope *scope, AxisSet axes, Term value);

/* Starts a loop, and makes the scope that of its body. */
void write_loop_head(Writer *writer, Scope *scope, bool tiled);

/* ---- stores.c ---- */

/* Now and then ` if cond`, and otherwise nothing. */
const char *maybe_if(Writer *writer, Scope scope);

/* An assignment's operator that suits the type. */
const char *compound_sign(Writer *writer, ScalarType type);

/* Stores a value that varies along the scope's tiles to a new tensor. */
void store_value(Writer *writer, Scope scope, Term value);

/* Statements: to the block's own part of a tensor, to a tensor of 4-bit elements, and to the shared
 * tensor. */
void store_owned(Writer *writer, Scope *scope);
void store_packed(Writer *writer, Scope *scope);
void store_shared(Writer *writer, Scope *scope);
bool has_room_for_packed(const Scope *scope); /* for the loop that a 4-bit store opens */

/* Makes and fills the pass's shared tensor. */
void start_shared(Writer *writer, const Scope *scope);
Term load_shared(Writer *writer, Scope scope);

/* ---- along.c ---- */

/* A scan or a sort; a local, read at other subscripts than its own; an entry of a table. */
Term scan_term(Writer *writer, Scope scope);
Term gather_term(Writer *writer, Scope scope);
Term lookup_term(Writer *writer, Scope scope);
Term along_local(Writer *writer, Scope scope, const RandomLocal *local); /* one of the first two */

/* Statements that sort along a tile axis in scope, and read only the first few results. */
void write_top_few(Writer *writer, Scope *scope);

/* ---- products.c ---- */

/* A sum of products over a tile axis: `axis` if it is in scope, or else a new one. */
Term product(Writer *writer, Scope scope, int axis);

/* As load_along, but it may be flat or paged. */
Term any_operand(Writer *writer, Scope scope, AxisSet axes, ScalarType type);

/* Their product, now and then with signs and scales. */
const char *spell_product(Writer *writer, const char *a, const char *b, ScalarType type);

/* Adds a part to an accumulator or subtracts it, in one spelling or another. */
void write_addition(Writer *writer, Scope *scope, const RandomLocal *total, Term part);

/* Now and then puts the rest of the loop that has just been opened under an `if`. */
void maybe_skip_iterations(Writer *writer, Scope *scope);

/* A loop that accumulates dots. */
void write_accumulation(Writer *writer, Scope *scope);

/* ---- scores.c ---- */

/* The scope must have two tile axes, and for the second no other axis. */
void write_softmax(Writer *writer, Scope *outer);
void write_online_softmax(Writer *writer, Scope *scope);

/* ---- defines.c ---- */

/* Text that reads as `named` in the body and as `plain` in the reference, and one of those
 * readings. */
const char *two_ways(Writer *writer, const char *named, const char *plain);
const char *spell(Arena *arena, const char *marked, bool plain);

/* Gives its name. A decoy is a constant of the type, unless that is TYPE_COUNT. */
const char *add_define(Writer *writer, const char *arguments, const char *value, ScalarType type);

/* Each of these now and then does its work through a new define. */
Term maybe_named(Writer *writer, Term term, Progress before);
Term apply_form(Writer *writer, const char *form, Term a, Term b, ScalarType type);
const char *apply_cast(Writer *writer, ScalarType type, Term term);
const char *element_of(Writer *writer, const RandomTensor *tensor, const char *subscripts);

/* ---- places.c ---- */

ScalarType any_type(Writer *writer);

/* The type itself, unless its elements share bytes, and so cannot be stored just anywhere. */
ScalarType unpacked(ScalarType type);
const char *element_name(ScalarType type); /* the record's, for TYPE_COUNT */
const char *new_name(Writer *writer, const char *stem);

/* Adds an axis to the scope, and gives its range, as in `2..N by T3`. One on the `grid` has ends
 * that the host knows. */
const char *add_axis(Writer *writer, Scope *scope, bool tiled, bool grid);

/* Some of the scope's tile axes. */
AxisSet some_tiles(Writer *writer, const Scope *scope);

/* The axes of a set in random order. Gives how many there are. */
int shuffled_axes(Writer *writer, const Scope *scope, AxisSet set, const RandomAxis **axes);

RandomTensor *add_tensor(Writer *writer, const char *kind, ScalarType type);
RandomTensor *new_input(Writer *writer, ScalarType type);
void choose_strides(Writer *writer, RandomTensor *tensor);

/* Now and then lets a tensor alias an input that is laid out as it is, unless one block might then
 * read what another writes. `own` is the store's subscripts if they keep blocks apart, or NULL. */
void choose_alias(Writer *writer, const Scope *scope, RandomTensor *tensor, const char *own);

/* Arithmetic on axes and dims, whose range and divisors the compiler tries to know. */
const char *index_term(Writer *writer, const Scope *scope, int depth);

/* One along which a value may vary here, or NULL. */
const RandomAxis *any_axis(Writer *writer, const Scope *scope);

/* Mostly the axis itself, which may be NULL. It always varies along the axis. */
const char *subscript(Writer *writer, Scope scope, const RandomAxis *axis);

/* Adds a field to an access, if its tensor holds records. */
Term select_field(Writer *writer, Scope scope, const RandomTensor *tensor, const char *access);

/* An access to a tensor that this block owns. It varies along the grid's tiles in scope. */
const char *owned_access(Writer *writer, Scope scope, const RandomTensor *tensor,
                         const RandomAxis *last);

/* A load from a new input, that varies along just these axes. */
Term load_along(Writer *writer, Scope scope, AxisSet axes, ScalarType type);
Term any_load(Writer *writer, Scope scope);

/* ---- terms.c ---- */

Term any_term(Writer *writer, Scope scope);
Term integer_term(Writer *writer, Scope scope);
const char *condition(Writer *writer, Scope scope);
const char *term_as(Writer *writer, Term term, ScalarType type);

#endif
