/* Each spec is examined in a process of its own, so that a crash or a hang is a finding like any
 * other, and so that each can have another device. */
#ifndef PTXLOOM_TESTS_RANDOM_FINDING_H
#define PTXLOOM_TESTS_RANDOM_FINDING_H

#include "generator/testing/harness/trial.h"

enum { MESSAGE_BYTES = 2000 };

typedef enum Result {
    RIGHT,
    TOO_LARGE, /* A schedule asks for more than the device has, which the format allows. */
    WRONG,
    DIFFERENT, /* Two spellings of one kernel have different engines or schedules. */
    REFUSED,
    UNASSEMBLED,
    CRASHED
} Result;

/* What a child tells its parent. */
typedef struct Finding {
    Result result;
    int cases, assembled, on_tensor_cores, on_wgmma, in_clusters, with_windows, rewritten, grown;
    long long compared, unchecked;
    char message[MESSAGE_BYTES];
} Finding;

typedef void Examination(Arena *arena, const void *context, Finding *finding);

Finding examine_in_child(Examination *examine, const void *context);

void conclude(Finding *finding, Result result, const char *message);

/* Runs one case on the open device, unless something has been found already. */
void run_case(const Runnable *runnable, Case test, int number, Finding *finding);

/* Crashes and refusals must keep their first words, numbers apart, so that shrinking cannot turn
 * one into another. */
bool same_failure(const Finding *a, const Finding *b);

/* Finishes a YAML comment that has been started, however many lines the text has. */
void print_comment(const char *text);

#endif
