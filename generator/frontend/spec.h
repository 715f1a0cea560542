/* The front end: from YAML files to the typed tree.
 *
 *     Spec *spec = spec_load(arena, "matmul.yaml", &options, &diagnostics);
 *     for (int i = 0; spec && i < spec->variants.count; i++)
 *         kernel = spec_kernel(arena, spec, i, NULL, &diagnostics);
 *
 * Loading reads the files, lays them over each other and parses every expression, once. Typing
 * then walks that syntax for one variant, and again for each schedule that has other tile sizes. A
 * function that returns NULL or false has reported why. A Spec belongs to one thread. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_SPEC_H
#define PTXLOOM_GENERATOR_FRONTEND_SPEC_H

#include "base/file.h"
#include "generator/frontend/tree.h"

/* ---- Loading ---- */

/* `--set NAME=VALUE`: replaces a define in every variant, or a tile size in every schedule. */
typedef struct Setting {
    const char *name, *value;
} Setting;

typedef struct SpecOptions {
    VEC(const char *) include_folders;
    const char *shipped_folder; /* searched last, and then its subfolders; or NULL */
    VEC(Setting) settings;
    const FileSystem *files;  /* NULL for the disk */
    const char *missing_hint; /* for a file that is not found; NULL for the usual one */
    bool debug;               /* keeps `assert` and `print`, which are otherwise only checked */
    bool silent;              /* drops `print` even so */
} SpecOptions;

typedef struct Parity {
    const char *single; /* the path of that spec, found as an include is; NULL with no `parity` */
    const char *batch;  /* the name of a dim; spec_kernel checks that it is one */
    Location location;
} Parity;

typedef struct Spec {
    const char *name; /* NULL in a file without `kernel`, which spec_kernel refuses */
    Location location;
    VEC(const Source *) files;  /* all that were read, the spec's own first */
    VEC(const char *) variants; /* never empty: a spec without `variants` has one, named NULL */
    Parity parity;
    struct Document *document; /* the front end's own */
} Spec;

/* `options` may be NULL. */
Spec *spec_load(Arena *arena, const char *path, const SpecOptions *options,
                Diagnostics *diagnostics);

/* The same for bytes in memory, as if they were the file at `path`. */
Spec *spec_load_text(Arena *arena, const char *path, const char *bytes, size_t length,
                     const SpecOptions *options, Diagnostics *diagnostics);

/* The index of the variant of that name, or -1. Reports nothing. */
int spec_find_variant(const Spec *spec, const char *name);

/* ---- Typing ---- */

typedef VEC(TileSize) TileSizes;

/* One variant, with its `reference` if it has one. `tiles`, unless NULL, replaces those sizes in
 * every schedule. The kernel lies in `arena`, which need not be the spec's but must not outlive it.
 */
const Kernel *spec_kernel(Arena *arena, Spec *spec, int variant, const TileSizes *tiles,
                          Diagnostics *diagnostics);

/* The same, with a `chosen` copy of the last schedule before it for each tiling, which may list
 * only some of the tiles. A tiling under which the spec has a mistake is left out in silence. */
const Kernel *spec_kernel_with_tilings(Arena *arena, Spec *spec, int variant,
                                       const TileSizes *tilings, int count,
                                       Diagnostics *diagnostics);

/* ---- Test cases ---- */

typedef enum TestValueKind {
    TEST_VALUE_ABSENT,  /* a tensor that the case leaves to the harness */
    TEST_VALUE_NULL,    /* an optional tensor that is not given */
    TEST_VALUE_SCALAR,  /* scalar */
    TEST_VALUE_LITERAL, /* shape, elements */
    TEST_VALUE_FILE,    /* path */
    TEST_VALUE_RANDOM   /* low, high */
} TestValueKind;

typedef struct TestValue {
    TestValueKind kind;
    Location location;
    Constant scalar; /* of the param's type */
    /* The tensor's shape under the case's dims, which a literal has been checked against. A tensor
     * of records is given as u8, with one more dimension for their bytes. */
    VEC(int64_t) shape;
    VEC(Constant) elements; /* row-major, of the element type */
    const char *path;       /* of a .npy file, joined to the folder of the spec that names it */
    double low, high;       /* low <= high */
} TestValue;

typedef struct TestCase {
    Location location;
    const TestValue *given;    /* by Param.index; every dim and scalar is there */
    const TestValue *expected; /* by Param.index; a literal or a file, for `out` and `inout` */
    bool has_tolerance;
    double tolerance;
} TestCase;

typedef VEC(TestCase) TestCases;

/* The written cases for a variant, whose params are in the order of its kernel's. Each meets
 * `require`. */
bool spec_tests(Arena *arena, Spec *spec, int variant, TestCases *cases, Diagnostics *diagnostics);

/* ---- Helpers on the tree ---- */

/* An expression much as a spec would say it, such as `K % 8 == 0`. Promotions are left out, and a
 * very long one ends in `...`. */
const char *expr_text(Arena *arena, const Expr *expr);
const char *access_text(Arena *arena, const Access *access);

/* Whether a statement stores a value that it makes from what the same element held. */
bool store_is_update(Arena *arena, const Statement *store);

/* Works out a host expression from the values of params, given by Param.index. Arithmetic wraps.
 * False if it holds anything but constants, params and operations that operation_fold takes. */
bool expr_evaluate(Arena *arena, const Expr *expr, const Constant *params, Constant *result);

#endif
