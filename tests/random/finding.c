#include "tests/random/finding.h"

#include <ctype.h>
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

void run_case(Arena *arena, const Runnable *runnable, Case test, int number, Finding *finding) {
    if (finding->result)
        return;
    test.purpose = "a random spec";
    Trial trial = run_trial(arena, runnable, runnable->compiled->kernel, &test, (uint64_t)number);
    /* Blocks run in no order, so a spec in which one reads what another writes has no one result.
     */
    bool races = trial.verdict == VERDICT_FAILED && strstr(trial.message, "race between blocks");
    if (trial.verdict == VERDICT_SKIPPED || races ||
        (!trial.plan && strstr(trial.message, "there is room for"))) {
        conclude(finding, RIGHT, trial.message);
        return;
    }
    finding->cases++;
    for (int j = 0; trial.plan && j < trial.plan->entries.count; j++) {
        finding->on_tensor_cores |= strstr(trial.plan->entries.items[j].ptx, "mma.") != NULL;
        finding->on_wgmma |= strstr(trial.plan->entries.items[j].ptx, "wgmma.") != NULL;
        FOR_EACH (const Remark, remark, trial.plan->entries.items[j].remarks)
            finding->with_windows |= strcmp(remark->topic, "window") == 0;
    }
    finding->compared += trial.compared;
    finding->unchecked += trial.unchecked;
    if (trial.verdict == VERDICT_FAILED)
        conclude(finding, WRONG,
                 string_format(arena, "case %d%s%s: %s", number, test.shift ? ", unaligned" : "",
                               test.aliased ? ", aliased" : "", trial.message));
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
