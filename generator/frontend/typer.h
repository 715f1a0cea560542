/* Types one variant: from syntax to the tree.
 *
 * Syntax is evaluated to a Value, which is more than an expression: it may be a literal that has no
 * type yet, a type, a function, a tensor or part of one. A define's arguments are evaluated once,
 * where they are written, so any of these passes through a define unchanged.
 *
 *     names.c        scopes, defines and tile sizes
 *     expression.c   calls, ranges and reductions
 *     access.c       subscripts and fields
 *     operator.c     the type that each operation works in
 *     number.c       nodes, conversions and folding
 *     table.c        constant tables
 *     statement.c    assignments, stores and atomics
 *     control.c      loops, branches and passes
 *     packed.c       stores of 4-bit elements
 *     bounds.c       subscripts that are always outside
 *     races.c        stores at which blocks meet
 *     data.c         records, params and scratch
 *     kernel.c       schedules, and the variant as a whole
 *     cases.c        test cases
 *
 * After a mistake, a function gives VALUE_BAD or NULL, and takes the same in silence. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_TYPER_H
#define PTXLOOM_GENERATOR_FRONTEND_TYPER_H

#include "generator/frontend/document.h"

typedef struct Binding Binding;
typedef struct Function Function;
typedef struct Table Table;
typedef struct Typer Typer;

/* ---- Values ---- */

/* A tensor's element or a part of one: loaded only if it is used as a number. */
typedef struct Element {
    Access access;
    ElementType type;
    const Field *array; /* if it is an array that has yet to be subscripted */
    const Expr *load;
} Element;

typedef enum ValueKind {
    VALUE_BAD,
    VALUE_LITERAL,  /* literal */
    VALUE_EXPR,     /* expr */
    VALUE_TYPE,     /* type */
    VALUE_FUNCTION, /* function: one of the format's */
    VALUE_DEFINE,   /* binding: one with arguments */
    VALUE_TABLE,    /* table */
    VALUE_TENSOR,   /* binding */
    VALUE_LOCAL,    /* binding: one that has yet to be subscripted */
    VALUE_ENTRY,    /* element: of a table of pointers, with only its first subscript */
    VALUE_ELEMENT   /* element */
} ValueKind;

/* An integer division that looks meant as a fraction, such as 3 / 4 or 1 / N. */
typedef struct Fraction {
    Location location;
    bool
        reciprocal; /* Its dividend is 1, so unlike the K / 2 of `i - K / 2` it has no other use. */
    bool of_axis; /* As in i / N, it is always 0; but other sizes may give the spec a use for it. */
} Fraction;

typedef struct Value {
    ValueKind kind;
    Location location;
    const Fraction *fraction; /* that it comes from, or NULL */
    union {
        Literal literal;
        const Expr *expr;
        ElementType type;
        const Function *function;
        Binding *binding;
        Element *element;
        const Table *table;
    };
} Value;

static inline Value value_bad(void) {
    return (Value){.kind = VALUE_BAD};
}

static inline Value value_of(const Expr *expr) {
    return expr ? (Value){VALUE_EXPR, expr->location, .expr = expr} : value_bad();
}

/* One of the format's own. */
struct Function {
    const char *name;
    int arguments;
    Operation operation;
    Value (*call)(Typer *typer, const Function *function, Location location,
                  const Value *arguments);
};

/* What the typer knows of a value beyond what the tree says. */
typedef struct Traits {
    int depth;
    bool loads;
} Traits;

/* Every Expr that the typer makes is the start of one of these. */
typedef struct TypedExpr {
    Expr expr;
    Traits traits;
    const Table *untyped; /* of an entry that, like a literal, has yet to take a type */
} TypedExpr;

static inline const Table *value_table(Value number) {
    return number.kind == VALUE_EXPR ? ((const TypedExpr *)number.expr)->untyped : NULL;
}

static inline bool value_has_type(Value number) {
    return number.kind == VALUE_EXPR && !value_table(number);
}

/* The axis that a value is, bare; or NULL. In an unrolled loop that is a constant too. */
static inline const Axis *value_axis(Value value) {
    bool bare = value.kind == VALUE_EXPR &&
                (value.expr->kind == EXPR_AXIS || value.expr->kind == EXPR_CONSTANT);
    return bare ? value.expr->axis : NULL;
}

static inline Traits expr_traits(const Expr *expr) {
    return ((const TypedExpr *)expr)->traits;
}

static inline bool expr_is_constant(const Expr *expr) {
    return expr && expr->kind == EXPR_CONSTANT;
}

static inline bool expr_is_never(const Expr *condition, bool holds) {
    return expr_is_constant(condition) && (condition->constant.integer != 0) != holds;
}

static inline bool axes_contain(const AxisList *axes, const Axis *axis) {
    for (int i = 0; i < axes->count; i++) {
        if (axes->items[i] == axis)
            return true;
    }
    return false;
}

/* ---- Names ---- */

typedef enum BindingKind {
    BINDING_DEFINE,
    BINDING_TILE,
    BINDING_RECORD,
    BINDING_DIM,
    BINDING_SCALAR,
    BINDING_TENSOR,
    BINDING_AXIS,
    BINDING_LOCAL,
    BINDING_ARGUMENT
} BindingKind;

struct Binding {
    BindingKind kind;
    Name name;
    bool bad;           /* it clashes with another or has a mistake, so its uses pass in silence */
    bool ended;         /* its scope has */
    bool active;        /* it is being expanded, so meeting it again is recursion */
    bool sizes_scratch; /* a tile size on which the shape of some scratch depends */
    bool known;         /* a tile size or a record, which is worked out on first use, has been */
    Value value;
    Binding *outer; /* the next name private to a define's text; or else what this one hides */

    const Definition *definition; /* of a define or tile size */
    const Definition *setting;    /* what overrides a tile size in every schedule */
    const Definition *in_schedule;
    bool from_variant; /* a define or a record that may differ between variants */
    const RecordSyntax *record;

    Param *param;
    const SyntaxList *shape; /* of a tensor, as it was written */
    bool stored;

    Local *local;
    AxisList subscripts;
    StatementSyntax *declaration;
    const Fraction
        *fraction; /* the reciprocal that it was declared as, until it is assigned again */
};

/* Where an expression stands, which decides what it may mention. */
typedef struct Context {
    const char *what;  /* "a shape or stride" */
    const char *takes; /* "dims and constants" */
    unsigned kinds;    /* a bit for each BindingKind, beyond defines and types */
    bool has_device;   /* `SMS` is known */
} Context;

extern const Context context_body, context_param, context_scratch, context_require, context_grid,
    context_when, context_splits, context_shared, context_field, context_constant;

struct Typer {
    Job job;
    Spec *spec;
    Document *document;
    int variant;
    const TileSizes *tile_overrides;
    const TileSizes *tilings; /* see spec_kernel_with_tilings */
    int tiling_count;

    Map names; /* the latest Binding of each name */
    VEC(Binding *) scope;
    Binding *privates;
    const Location *expansion; /* where the define being expanded was used; NULL outside one */
    const Context *context;
    VEC(Binding *) tiles, locals;
    Kernel *kernel;

    bool dead; /* A constant condition rules out the code being typed, so it can do no harm. */
    int depth, reduction_axes;
    int terms_left;
    int variant_uses;      /* counts the uses of what may differ between variants */
    int unrolling, copies; /* the unrolled loops that are open, and what the outermost has made */
    bool stopped;          /* by a limit */
};

/* ---- names.c ---- */

/* Starts on a variant, with its defines, tile sizes and record types in scope. */
void typer_start(Typer *typer, Arena *arena, Spec *spec, int variant, Diagnostics *diagnostics);

/* Reports a mistake. Hints follow with report_hint. */
Value typer_fail(Typer *typer, Location location, const char *format, ...) PRINTF_LIKE(3, 4);

#define TYPER_HINT(typer, ...) report_hint((typer)->job.diagnostics, __VA_ARGS__)

/* Counts one step of work against the limit. False once typing has stopped. */
bool typer_spend(Typer *typer, Location location);

/* A location in the text being typed, with how that text came to be used. */
Location typer_location(const Typer *typer, Location location);

/* What a name means here, or NULL. */
Binding *typer_lookup(const Typer *typer, const char *name);

/* Brings a name into scope, reporting a clash. Inside a define, it is private to that text. */
Binding *typer_declare(Typer *typer, BindingKind kind, Name name);

/* Ends the scope of all that was declared since `typer->scope.count` was `mark`. */
void typer_end_scope(Typer *typer, int mark);

/* The value of a name. With `called`, one that cannot be called does not hide a function. */
Value typer_name(Typer *typer, const char *name, Location location, bool called);

/* Records that something reads a define. */
void typer_note_use(Typer *typer, const Binding *define);

Value typer_expand(Typer *typer, Binding *define, Location location, const Value *arguments);

/* The nearest name in scope. */
Suggestion typer_suggest(const Typer *typer, const char *written);

const char *binding_noun(const Binding *binding); /* "a dim" */

/* Puts in force the tile sizes of a schedule, and then those that it gives to one pass, and lists
 * them all. Either may be NULL. */
TileSizes typer_choose_tiles(Typer *typer, const ScheduleSyntax *schedule,
                             const ScheduleSyntax *of_pass);

/* A constant power of two within the limit, or 0. `what` starts a sentence about it. */
int64_t typer_tile_size(Typer *typer, Value value, const char *what);

/* ---- expression.c ---- */

Value typer_value(Typer *typer, const Syntax *syntax);
Value typer_value_in(Typer *typer, const Context *context, const Syntax *syntax);

/* The format's function of that name, or NULL. */
const Function *typer_find_function(const char *name);
void typer_offer_functions(Suggestion *suggestion);

/* What a value is, for messages: "the tensor `x`". */
const char *typer_describe(Typer *typer, Value value);

/* Types a range. It is never NULL, but after a mistake its `high` is. */
Axis *typer_range(Typer *typer, const AxisSyntax *syntax);

/* An axis as a value, and as a name in scope. */
const Expr *typer_axis(Typer *typer, const Axis *axis);
void typer_declare_axis(Typer *typer, const Axis *axis, Name name);

/* Types syntax that counts only where a condition has a value. The condition may be NULL. */
Value typer_value_if(Typer *typer, const Syntax *syntax, const Expr *condition, bool holds);

/* ---- bounds.c and races.c ---- */

/* Refuses a subscript that lies outside its dimension as written, whatever the sizes, defines and
 * tiles are. */
void typer_check_inside(Typer *typer, const Syntax *written, const Expr *subscript,
                        const Syntax *written_extent, const Expr *extent, const char *name);

/* The kernel must have no other mistake. */
void typer_check_races(Typer *typer, const Kernel *kernel);

/* ---- access.c ---- */

Value typer_index(Typer *typer, const Syntax *syntax, Location location);
Value typer_select(Typer *typer, const Syntax *syntax, Location location);

/* The parts of an element. */
Element *typer_field(Typer *typer, const Element *record, const Field *field);
Element *typer_subscript_array(Typer *typer, const Element *array, const Expr *const *indices);

/* A load of an element that is one scalar. */
const Expr *typer_load(Typer *typer, Element *element, Location location);

/* Adds what an access's subscripts vary along to an expression being made. */
void typer_absorb_access(Typer *typer, TypedExpr *whole, const Access *access);

/* The bare axes that subscript a local. False after a mistake. */
bool typer_bare_axes(Typer *typer, const Syntax *index, AxisList *axes);

/* Whether these are the axes that a local was declared with. Reports it if not. */
bool typer_check_subscripts(Typer *typer, const Binding *local, const AxisList *axes,
                            Location location);

const Expr *typer_local(Typer *typer, const Local *local, Location location);
Value typer_read_local(Typer *typer, Binding *local, Location location);

/* ---- table.c ---- */

Value typer_table(Typer *typer, const Syntax *syntax);
const char *table_name(const Table *table);
int table_rank(const Table *table);
int64_t table_extent(const Table *table, int dimension);
Value typer_table_entry(Typer *typer, const Table *table, const ExprList *subscripts,
                        Location location);

/* The first entry that does not fit a type, or NULL. */
const Literal *table_misfit(const Table *table, ScalarType type);
const Expr *typer_convert_entry(Typer *typer, Value entry, ScalarType type);

/* ---- packed.c ---- */

/* The axis along which a store of 4-bit elements fills whole bytes; NULL after reporting that it
 * does not. The condition may be NULL. */
const Axis *typer_paired_axis(Typer *typer, const Access *access, const Expr *condition,
                              Location location);

/* ---- number.c ---- */

/* An expression is opened, absorbs each of its parts, and is closed, which checks the limits. */
TypedExpr *typer_open(Typer *typer, ExprKind kind, ScalarType type, Location location);
void typer_absorb(Typer *typer, TypedExpr *whole, const Expr *part);
const Expr *typer_close(Typer *typer, TypedExpr *whole);

/* Whether one value may cover these axes' tiles. Reports it if not. */
bool typer_check_positions(Typer *typer, const AxisList *axes, int limit, Location location);

const Expr *typer_constant(Typer *typer, ScalarType type, Constant constant, Location location);
const Expr *typer_i64(Typer *typer, int64_t integer, Location location);

/* Applies an operation to operands of the right types, folding constants. */
const Expr *typer_operation(Typer *typer, Operation operation, ScalarType type, Location location,
                            const Expr *const *operands);

/* The same for two operands of one type, either of which may be NULL. */
const Expr *typer_binary(Typer *typer, Operation operation, const Expr *a, const Expr *b);

/* A literal or an expression; an element is loaded. Anything else is a mistake. */
Value typer_number(Typer *typer, Value value);

/* The type that a number has alone. */
ScalarType value_type(Value number);

bool literal_fits(Literal literal, ScalarType type);
const char *literal_text(Arena *arena, Literal literal);

/* Refuses a number that comes from something like 1 / 2, if it is to become a float. */
void typer_check_fraction(Typer *typer, Value number, ScalarType type);

/* A number as a type, as by a cast. */
const Expr *typer_cast(Typer *typer, Value value, ScalarType type, Location location);

/* A number that meets another of a type. A literal must fit it. */
const Expr *typer_convert(Typer *typer, Value number, ScalarType type);

const Expr *typer_alone(Typer *typer, Value value);
const Expr *typer_condition(Typer *typer, Value value);

/* An integer as i64. `what` names it: "a subscript". */
const Expr *typer_integer(Typer *typer, Value value, const char *what);

/* False after a mistake. */
bool typer_constant_integer(Typer *typer, Value value, const char *what, int64_t *integer);

/* ---- operator.c ---- */

/* The type in which some numbers meet. */
ScalarType typer_common_type(const Value *numbers, int count);

/* Applies an operation as a spec writes it: operands are checked and promoted. */
Value typer_apply(Typer *typer, Operation operation, Location location, const Value *operands);
Value typer_logic(Typer *typer, Operation operation, Location location, const Value *operands);

/* ---- statement.c, control.c, data.c, kernel.c, cases.c and spec.c ---- */

void typer_assignment(Typer *typer, StatementSyntax *syntax, StatementList *list);

/* Declares a local that has no name in the spec. */
const Local *typer_temporary(Typer *typer, const char *name, const Expr *value,
                             StatementList *list);
Statement *typer_add_statement(Typer *typer, StatementList *list, StatementKind kind,
                               Location location);
const Pass *typer_pass(Typer *typer, const PassSyntax *syntax);

Value typer_record(Typer *typer, Binding *binding, Location location);
ParamList typer_params(Typer *typer);
ParamList typer_scratch(Typer *typer);
ParamList typer_shared(Typer *typer, const MemberList *members);

/* The value of a key that takes `true` or `false`. */
bool typer_constant_flag(Typer *typer, const char *key, const Syntax *value);

/* Requires a condition on dims at each launch. One that is constant must hold. */
void typer_require(Typer *typer, const Expr *condition, const char *text, Location location);
void typer_list_records(Typer *typer, Kernel *kernel);

/* Brings the params into scope, and gives a kernel that has no schedules yet. */
Kernel *typer_signature(Typer *typer);
const Kernel *typer_kernel(Typer *typer);

/* As typer_start, but false for a spec that has no kernel to type. */
bool typer_start_kernel(Typer *typer, Arena *arena, Spec *spec, int variant,
                        Diagnostics *diagnostics);

/* Checks only that the cases' keys name params. */
void typer_check_case_keys(Typer *typer);

#endif
