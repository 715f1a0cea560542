#include "tests/random/finding.h"

#include <ctype.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CPU_SECONDS = 60 };

void conclude(Finding *finding, Result result, const char *message) {
    finding->result = result;
    snprintf(finding->message, sizeof finding->message, "%s", message);
}

static void try_case(Arena *arena, const Runnable *runnable, Case test, int number,
                     Finding *finding) {
    test.purpose = "a random spec";
    /* The reference checks the front end, for which one case is enough. */
    Kernel written = *runnable->compiled->kernel;
    written.reference = finding->cases ? NULL : written.reference;
    /* A random spec's results may turn on its tile sizes, so a chosen schedule answers to its own.
     */
    int first = test.forced ? test.first_plan : 0;
    int plan = runnable_plan(
        arena, test.forced ? runnable_from_plan(arena, runnable, first) : runnable, test.arguments);
    const Schedule *taken =
        plan < 0 ? NULL : runnable->compiled->plans.items[first + plan].schedule;
    if (taken && taken->chosen) {
        written.schedules.count = (int)(taken - written.schedules.items) + 1;
        written.reference = NULL;
    }
    Trial trial = run_trial(arena, runnable, &written, &test, (uint64_t)number);
    if (trial.verdict == VERDICT_SKIPPED ||
        (!trial.plan && strstr(trial.message, "there is room for"))) {
        conclude(finding, RIGHT, trial.message);
        return;
    }
    finding->cases++;
    finding->rewritten |= trial.plan && trial.plan->schedule->unsplit;
    for (int j = 0; trial.plan && j < trial.plan->entries.count; j++) {
        finding->on_tensor_cores |= strstr(trial.plan->entries.items[j].ptx, "mma.") != NULL;
        const char *ptx = trial.plan->entries.items[j].ptx;
        finding->on_wgmma |= strstr(ptx, "wgmma.") || strstr(ptx, "tcgen05.");
        finding->in_clusters |= trial.plan->entries.items[j].cluster > 1;
        FOR_EACH (const Remark, remark, trial.plan->entries.items[j].remarks)
            finding->with_windows |= strcmp(remark->topic, "records") == 0;
    }
    finding->compared += trial.compared;
    finding->unchecked += trial.unchecked;
    if (trial.verdict == VERDICT_FAILED)
        conclude(finding, WRONG,
                 string_format(arena, "case %d%s%s: %s", number, test.shift ? ", unaligned" : "",
                               test.aliased ? ", aliased" : "", trial.message));
}

void run_case(const Runnable *runnable, Case test, int number, Finding *finding) {
    Arena arena = {0};
    if (!finding->result)
        try_case(&arena, runnable, test, number, finding);
    arena_release(&arena);
}

Finding examine_in_child(Examination *examine, const void *context) {
    int channel[2];
    FILE *errors = tmpfile();
    fflush(stdout);
    pid_t child = errors && pipe(channel) == 0 ? fork() : -1;
    if (child < 0) {
        perror("cannot start a child process");
        exit(EXIT_FAILURE);
    }
    Finding finding = {0};
    if (child == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS});
        /* Each case then reuses the last one's pages, which the system is slow to hand out. */
        mallopt(M_MMAP_THRESHOLD, 32 << 20);
        mallopt(M_TRIM_THRESHOLD, 1 << 30);
        dup2(fileno(errors), STDERR_FILENO);
        static Arena arena; /* The driver may use it until the child exits. */
        examine(&arena, context, &finding);
        exit(write(channel[1], &finding, sizeof finding) != sizeof finding);
    }
    close(channel[1]);
    int status = 0;
    bool whole = read(channel[0], &finding, sizeof finding) == sizeof finding;
    waitpid(child, &status, 0);
    if (!whole || status || finding.result == UNASSEMBLED) {
        char *message = finding.message;
        finding.result = whole && !status ? UNASSEMBLED : CRASHED;
        int start = snprintf(message, MESSAGE_BYTES,
                             "signal %d: ", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
        ssize_t length =
            pread(fileno(errors), message + start, (size_t)(MESSAGE_BYTES - start - 1), 0);
        message[start + (length > 0 ? length : 0)] = '\0';
    }
    close(channel[0]);
    fclose(errors);
    return finding;
}

bool same_failure(const Finding *a, const Finding *b) {
    const char *x = a->message, *y = b->message;
    for (int letters = 0; a->result > DIFFERENT && letters < 60 && *x != '\n' && (*x || *y);
         letters++) {
        while (isdigit((unsigned char)*x))
            x++;
        while (isdigit((unsigned char)*y))
            y++;
        if (*x != *y || !*x)
            return *x == *y && a->result == b->result;
        x++, y++;
    }
    return a->result == b->result;
}

void print_comment(const char *text) {
    for (; *text; text++)
        printf(*text == '\n' ? "%c# " : "%c", *text);
    putchar('\n');
}
