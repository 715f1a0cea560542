/* A pass cut down to what counting its work needs: its loops, conditions, accesses and products,
 * each once, and the locals that any of those depend on. */
#ifndef PTXLOOM_GENERATOR_PERF_OUTLINE_H
#define PTXLOOM_GENERATOR_PERF_OUTLINE_H

#include "generator/perf/values.h"

typedef enum SiteKind {
    SITE_LOOP,   /* axis, walk, body */
    SITE_IF,     /* expr, body, otherwise */
    SITE_ASSIGN, /* statement */
    SITE_LOAD,   /* access, varies */
    SITE_STORE,  /* access, varies */
    SITE_TERMS   /* expr: a sum of products */
} SiteKind;

/* How a loop must be gone through. */
typedef enum Walk {
    WALK_NEVER, /* it can stand for its whole range at once */
    WALK_SOME,  /* a range or a condition inside depends on it, or it picks out given data */
    WALK_ALWAYS /* it carries a local from each position to the next */
} Walk;

typedef struct Site Site;
typedef VEC(Site *) Sites;

struct Site {
    SiteKind kind;
    const Axis *axis;
    Walk walk;
    bool ends_a_range; /* the range of a loop inside depends on it */
    const Expr *expr;
    const Statement *statement;
    const Access *access;
    AxisList varies;
    bool is_in_both; /* an access in the first arm of an `if`, which the other arm makes too */
    Sites body, otherwise;
};

/* The loops of the pass's grid come first, each the only site in the body of the one before. */
Sites outline_pass(const Values *values, const Pass *pass);

static inline bool is_product(const Expr *term) {
    return expr_is(term, OP_MUL) || expr_is(term, OP_DOT4);
}

/* The operands of a sum's term, `depth` levels down, that may be products of their own. */
static inline int count_addends(const Expr *term, int depth) {
    enum { DEEPEST = 4 };
    return depth == DEEPEST                                 ? 0
           : expr_is(term, OP_ADD) || expr_is(term, OP_SUB) ? 2
                                                            : expr_is(term, OP_NEG);
}

#endif
