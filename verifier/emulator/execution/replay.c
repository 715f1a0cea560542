/* The runs that it takes to judge a launch's accesses to global memory; see sanitizer/history.h.
 * Nearly every launch needs only the first. The others start from the same memory, and use one host
 * thread, so that each does exactly what the one before it did. */
#include "verifier/emulator/execution/execution.h"

#include "verifier/emulator/sanitizer/history.h"

#include <limits.h>

static CUresult replay(const Launch *launch, HistoryPass pass, Report *report) {
    Launch again = *launch;
    again.host_threads = 1;
    again.costs = NULL;
    again.is_replay = true;
    history_rewind(launch->history, pass);
    return run_clusters(&again, report);
}

/* The judgement has failed, so some racing load's value is used. Bisection finds which. */
static void blame_race(const Launch *launch, Report *report) {
    History *history = launch->history;
    int harmless = 0, harmful = history->races.count;
    while (harmful - harmless > 1) {
        Report trial;
        history->poisoned_races = (harmless + harmful) / 2;
        if (replay(launch, PASS_JUDGE, &trial))
            harmful = history->poisoned_races;
        else
            harmless = history->poisoned_races;
    }
    if (harmful)
        describe_race(launch, &history->races.items[harmful - 1], report);
}

static CUresult judge(const Launch *launch, Report *report) {
    if (replay(launch, PASS_LOG, report))
        return report->code;
    launch->history->poisoned_races = INT_MAX;
    if (replay(launch, PASS_JUDGE, report))
        blame_race(launch, report);
    return report->code;
}

CUresult run_grid(const Launch *launch, Report *report) {
    if (!launch->sanitize)
        return run_clusters(launch, report);
    History history;
    Launch watched = *launch;
    watched.history = &history;
    history_start(&history, launch->heap);
    if (!run_clusters(&watched, report) && history_needs_judging(&history))
        judge(&watched, report);
    history_release(&history);
    return report->code;
}
