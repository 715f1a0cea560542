/* A spec with its includes laid under it and its text parsed, but no variant chosen. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_DOCUMENT_H
#define PTXLOOM_GENERATOR_FRONTEND_DOCUMENT_H

#include "base/map.h"
#include "generator/frontend/spec.h"
#include "generator/frontend/syntax.h"

/* ---- The layers: layers.c ---- */

typedef enum Key {
    KEY_FORMAT,
    KEY_KERNEL,
    KEY_DOC,
    KEY_INCLUDE,
    KEY_TYPES,
    KEY_DEFINE,
    KEY_TILES,
    KEY_PARAMS,
    KEY_REQUIRE,
    KEY_GRID,
    KEY_AXES,
    KEY_BODY,
    KEY_PASSES,
    KEY_BEFORE,
    KEY_SCRATCH,
    KEY_VARIANTS,
    KEY_SCHEDULES,
    KEY_REFERENCE,
    KEY_TESTS,
    KEY_PARITY,
    KEY_SHARED,
    KEY_INVARIANT,
    KEY_COUNT
} Key;

/* The words of the format, which the JSON Schema lists too. Each list ends with NULL. */
extern const char *const document_keys[]; /* by Key */
extern const char *const document_pass_keys[];
extern const char *const document_reference_keys[];
extern const char *const document_loop_keys[];
extern const char *const document_branch_keys[];
extern const char *const document_parity_keys[];
extern const char *const document_schedule_keys[];
extern const char *const document_case_keys[];
extern const char *const document_engines[]; /* by Engine */

typedef VEC(const Node *) NodeList;

/* What a spec and its includes say under each key. */
typedef struct Layers {
    const Pair *top[KEY_COUNT]; /* the uppermost, unless a layer above dropped it */
    int height[KEY_COUNT];      /* which file that is in, counted from the lowest */
    NodeList all[KEY_COUNT];    /* from the lowest up, for the keys that merge */
} Layers;

/* Reads a spec's own file and those that it includes, and lists them in `spec`. False if one of
 * them could not be read. */
bool layers_read(Job *job, Source *source, const SpecOptions *options, Spec *spec, Layers *layers);

/* The path of a file that a node names: beside the node's own, on the `-I` path or among the
 * shipped specs. NULL after reporting that there is none. */
const char *layers_find(Job *job, const Node *name, const SpecOptions *options);

/* The path that a node gives, taken from the folder of its own file. */
const char *layers_path_beside(Arena *arena, const Node *name);

/* ---- The document: document.c ---- */

/* A define, a tile size, or what a variant or `--set` makes of one. */
typedef struct Definition {
    Name name;
    bool is_function;
    NameList arguments;
    const Syntax *value;
} Definition;

typedef VEC(const Definition *) DefinitionList;

/* A param, a scratch tensor or a field. */
typedef struct Member {
    Name name;
    Declaration declaration;
} Member;

typedef VEC(Member) MemberList;

typedef struct RecordSyntax {
    Name name;
    MemberList fields;
} RecordSyntax;

typedef struct PassSyntax {
    Name name;
    const Syntax *when; /* or NULL */
    AxisSyntaxList grid, axes;
    MemberList shared;
    Block body;
} PassSyntax;

typedef VEC(PassSyntax) PassSyntaxList;

/* One name in a table of `variants`. */
typedef struct Choice {
    Name name;
    DefinitionList settings;
} Choice;

typedef VEC(Choice) ChoiceList;

typedef struct ScheduleSyntax {
    Location location;
    DefinitionList tiles, keys;
    VEC(struct ScheduleSyntax) of_passes; /* each has what is set for the pass that it names */
    Name pass;
    bool implied; /* the spec has no `schedules` */
} ScheduleSyntax;

typedef struct Document {
    const char *doc;
    VEC(const RecordSyntax *) records;
    DefinitionList defines, tiles, settings;
    MemberList params, scratch;
    SyntaxList requirements;
    PassSyntaxList passes, reference;
    VEC(ChoiceList) tables; /* a variant takes one choice from each; the last varies fastest */
    VEC(ScheduleSyntax) schedules; /* at least one */
    NodeList tests;                /* maps */
    bool tests_fit_params;         /* they are not inherited from under other params */
    Name batch;
    NameList invariant;
    bool debug, silent; /* as in SpecOptions */

    /* What typing has learnt about the spec as a whole. */
    Map used_defines; /* the names that variants set and something reads */
    bool surveyed;    /* every variant has been typed, to see what it reads */
    bool survey_failed, settings_checked, exhausted;
} Document;

/* Fills in `spec`, its document too. */
void document_parse(Job *job, const Layers *layers, const SpecOptions *options, Spec *spec);

/* The declarations in a map, which may be NULL. */
MemberList document_parse_members(Job *job, const Node *map);

/* The choice that a variant takes from one table. */
const Choice *document_choice(const Document *document, int variant, int table);

/* ---- Passes: passes.c ---- */

/* What one pass is made of. Each pair may be NULL. */
typedef struct PassKeys {
    const Pair *grid, *axes, *body, *shared;
} PassKeys;

PassKeys document_pass_keys_in(const Node *map);

/* The passes under `passes`, or if that is NULL the one that `keys` give. `owner` is where they
 * were looked for. */
PassSyntaxList document_parse_passes(Job *job, Location owner, PassKeys keys, const Pair *passes);

/* Those under `before`, if it is not NULL, and then the kernel's own. */
PassSyntaxList document_prepend_passes(Job *job, const Pair *before, PassSyntaxList own);

#endif
