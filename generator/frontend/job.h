/* What every stage of the front end shares: its limits, and how it reports a mistake.
 *
 * A stage goes on after a mistake, so that independent ones are reported together. What it could
 * not make is marked as bad, and later stages pass over what is bad in silence. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_JOB_H
#define PTXLOOM_GENERATOR_FRONTEND_JOB_H

#include "generator/support/diagnostic.h"

#include <stdint.h>

/* docs/spec-format.md states these. */
enum {
    LIMIT_FILE_BYTES = 1 << 20,
    LIMIT_TOTAL_BYTES = 2 << 20, /* of a spec and all that it includes */
    LIMIT_INCLUDES = 1024,
    LIMIT_INCLUDE_DEPTH = 32,
    LIMIT_YAML_DEPTH = 128, /* a nested statement takes two levels */
    LIMIT_NAME_LENGTH = 128,
    LIMIT_ITEMS = 32, /* subscripts, arguments, and the axes of one value */
    LIMIT_PRINTED = 20,
    LIMIT_EXPRESSION_DEPTH = 500,
    LIMIT_REDUCTION_AXES = 64,     /* that nested reductions declare */
    LIMIT_UNROLLED_COPIES = 16384, /* of a loop's body, with those of the loops inside it */
    LIMIT_VARIANT_TERMS = 1000000,
    LIMIT_SPEC_TERMS = 4000000, /* shared equally among the variants */
    LIMIT_VARIANTS = 1024,
    LIMIT_SCHEDULES = 64,
    LIMIT_PARAMS = 256,
    LIMIT_RECORD_BYTES = 1 << 24,
    LIMIT_SHARED_BYTES = 1 << 18,    /* of one tensor, before a device has its say */
    LIMIT_TILE = 1 << 18,            /* also the positions of one local or store */
    LIMIT_VALUE_POSITIONS = 1 << 26, /* of any value, as under a sum */
    LIMIT_FAILURES = 50              /* after which typing stops */
};

typedef struct Job {
    Arena *arena;
    Diagnostics *diagnostics;
    int failures;
    bool lost_names; /* what was passed over may have declared names, so typing would mislead */
    const struct FileSystem *files; /* while loading */
} Job;

void job_fail(Job *job, Location location, const char *format, ...) PRINTF_LIKE(3, 4);

/* Finds the name that a misspelt one most likely stands for:
 *
 *     Suggestion suggestion = {.written = "wraps"};
 *     suggestion_offer(&suggestion, "warps");
 *     suggestion_hint(job, &suggestion); */
typedef struct Suggestion {
    const char *written, *best;
    int distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *name);

/* Functions and types with near names mean other things: `tan` and `tanh`, or `f8` and `i8`. So
 * these offer a name only for what can be nothing but a slip. */
void suggestion_offer_function(Suggestion *suggestion, const char *name);
void suggestion_offer_type(Suggestion *suggestion, const char *name);

/* Adds a hint to the last message. False if no name was near enough. */
bool suggestion_hint(Job *job, const Suggestion *suggestion);

/* Hints at the nearest of some names, which end with NULL, or else lists them all. */
void job_hint_choices(Job *job, const char *written, const char *const *names);
void job_hint_list(Job *job, const char *const *names);

/* Where a word is in a list that ends with NULL, or -1. */
int word_index(const char *const *words, const char *word);

/* The ending of a plural. */
static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

#endif
