/* Faults that no comparison shows, since the kernel does just what its spec says. */
#include "generator/testing/harness/trial.h"

/* Fewer loads than this may all miss by chance, or at an edge. */
enum { FEW_LOADS = 16 };

static void fail(Trial *trial, Location cause, const char *message, const char *hint) {
    trial->verdict = VERDICT_FAILED;
    trial->cause = cause;
    trial->message = message;
    trial->hint = hint;
}

static void report_race(Arena *arena, const Race *race, Trial *trial) {
    fail(trial, race->location,
         string_format(arena,
                       race->is_load ? "the spec has a race between blocks: one reads %s, which "
                                       "another block of the same pass stores"
                                     : "the spec has a race between blocks: one adds to %s "
                                       "atomically, and another block of the same pass stores it",
                       race->element),
         race->is_load ? "blocks run in no order: add with `atomic`, or else read what other "
                         "blocks store in a later pass, and not in place"
                       : "blocks run in no order: make the store in an earlier pass");
}

static bool has_expect(const Case *test, const Kernel *kernel) {
    for (int i = 0; test->source && i < kernel->params.count; i++)
        if (test->source->expected[i].kind != TEST_VALUE_ABSENT)
            return true;
    return false;
}

/* A `reference` or an `expect` shows whether an element is to get equal additions only once. */
static void vet_updates(Arena *arena, const Kernel *kernel, const Case *test, Trial *trial) {
    const LostUpdate *lost = &trial->body->lost;
    if (lost->statement && !(lost->alike && (kernel->reference || has_expect(test, kernel))))
        fail(
            trial, lost->statement->location,
            string_format(arena,
                          "the spec has a race between threads: several positions of one statement "
                          "update %s without `atomic`, which loses all but one of the updates",
                          lost->element),
            "write `atomic`, or take one position at a time in a loop; if the indices are always "
            "distinct, give the cases such indices");
}

/* Padding and strides may send most loads from one tensor outside it, but they still read it. */
static const Reach *find_stray_loads(const Evaluation *body) {
    const Reach *worst = NULL;
    int64_t loads = 0, outside = 0;
    FOR_EACH (const Reach *const, item, body->reaches) {
        const Reach *reach = *item;
        if (reach->loads >= FEW_LOADS && 10 * reach->outside >= 9 * reach->loads &&
            2 * reach->reached < reach->elements)
            return reach;
        loads += reach->loads;
        outside += reach->outside;
        worst = !worst || reach->outside > worst->outside ? reach : worst;
    }
    return loads >= FEW_LOADS && 20 * outside >= 19 * loads ? worst : NULL;
}

void vet_trial(Arena *arena, const Kernel *kernel, const Case *test, Trial *trial) {
    if (trial->body && trial->body->race.element)
        report_race(arena, &trial->body->race, trial);
    else if (trial->verdict == VERDICT_FAILED && strstr(trial->message, "race between blocks"))
        trial->hint = "blocks run in no order, so the spec is at fault where one uses what another "
                      "of the same pass stores";
    if (trial->verdict == VERDICT_PASSED && trial->body)
        vet_updates(arena, kernel, test, trial);
    if (trial->verdict != VERDICT_PASSED || !trial->body || !test->typical ||
        has_expect(test, kernel))
        return;
    const Reach *stray = find_stray_loads(trial->body);
    if (stray)
        fail(trial, stray->location,
             string_format(arena,
                           "%lld of the %lld loads from `%s: %s` are out of range, such as %s, and "
                           "give 0",
                           (long long)stray->outside, (long long)stray->loads, stray->tensor->name,
                           stray->tensor->declaration, stray->element),
             "check the subscripts and their order; if that is meant, give the case an `expect`");
    else if (trial->floats && trial->nans == trial->floats)
        fail(
            trial, (Location){0}, "every output is NaN, so nothing was compared",
            "write a case with data that suit the kernel, such as `x: \"random(1, 2)\"`; if NaN is "
            "meant, give the case an `expect`");
}
