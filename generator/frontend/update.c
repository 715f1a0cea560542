/* Tells an update, such as `y[j] = y[j] + 1`, from a plain store. */
#include "generator/frontend/spec.h"

#include <string.h>

enum { MOST_STEPS = 400 };

typedef struct Search {
    Arena *arena;
    const Access *element;
    int steps_left;
} Search;

const char *access_text(Arena *arena, const Access *access) {
    return expr_text(arena, &(Expr){EXPR_LOAD, .access = access});
}

static bool reads_element(Search *search, const Expr *expr) {
    if (!expr || --search->steps_left < 0)
        return false;
    if (expr->kind == EXPR_LOAD)
        return expr->access->tensor == search->element->tensor &&
               strcmp(access_text(search->arena, expr->access),
                      access_text(search->arena, search->element)) == 0;
    if (expr->kind == EXPR_LOCAL)
        return reads_element(search, expr->local->first);
    for (int i = 0; i < COUNT_OF(expr->operands); i++) {
        if (reads_element(search, expr->operands[i]))
            return true;
    }
    return false;
}

bool store_is_update(Arena *arena, const Statement *store) {
    return store->kind == STATEMENT_STORE && store->access->tensor->kind != PARAM_OUT &&
           reads_element(&(Search){arena, store->access, MOST_STEPS}, store->value);
}
