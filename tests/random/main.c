/* Compiles random specs, runs them on the emulator under its sanitizer, and compares the results
 * with the host evaluator's.
 *
 *     random_specs FIRST COUNT [--ptxas PATH EVERY] [--shrink TESTS] [--large] [--print]
 *
 * Each seed runs in a process of its own, so that a crash or a hang is a finding like any other,
 * and so that each can have another device. A failure is shrunk, and printed as a spec. */
#include "generator/testing/harness/trial.h"
#include "tests/random/checks.h"
#include "tests/random/writer.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CPU_SECONDS = 60, MESSAGE_BYTES = 2000, SKIPPED = 77 };

/* TOO_LARGE is for a row that asks for more shared memory than there is, as the format allows. */
typedef enum Result { RIGHT, TOO_LARGE, WRONG, REFUSED, UNASSEMBLED, CRASHED } Result;

/* What a child tells its parent. */
typedef struct Finding {
    Result result;
    int cases, assembled, on_tensor_cores, on_wgmma, with_windows;
    long long compared, unchecked;
    char message[MESSAGE_BYTES];
} Finding;

typedef struct Job {
    uint64_t seed;
    bool large, modest;
    RandomSpec spec;
    const char *folder; /* for the file that it includes */
    const char *ptxas;  /* or NULL */
    Finding finding;
} Job;

/* ---- The child ---- */

static void conclude(Finding *finding, Result result, const char *message) {
    finding->result = result;
    snprintf(finding->message, sizeof finding->message, "%s", message);
}

static bool assembles(const Job *job, const char *ptx, const Target *target) {
    FILE *file = tmpfile();
    if (!file || fputs(ptx, file) < 0 || fseek(file, 0, SEEK_SET) != 0)
        abort();
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(file), STDIN_FILENO);
        execl(job->ptxas, job->ptxas, "-arch", target->name, "-o", "/dev/null", "-", (char *)NULL);
        _exit(127);
    }
    int status = 0;
    fclose(file);
    return waitpid(child, &status, 0) == child && status == 0;
}

static void run_case(Arena *arena, const Runnable *runnable, Case test, int number,
                     Finding *finding) {
    if (finding->result)
        return;
    test.purpose = "a random spec";
    Trial trial = run_trial(arena, runnable, runnable->compiled->kernel, &test, (uint64_t)number);
    if (trial.verdict == VERDICT_SKIPPED ||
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

static void run_cases(Arena *arena, Job *job, const Runnable *runnable, const TestCases *written) {
    const Kernel *kernel = runnable->compiled->kernel;
    Finding *finding = &job->finding;
    Case cases[CASE_COUNT];
    for (int i = 0; i < CASE_COUNT; i++) {
        cases[i] = written_case(arena, kernel, &written->items[i]);
        if (i != CASE_SMALL || !finding->cases)
            run_case(arena, runnable, cases[i], i + 1, finding);
    }
    int kind = job->seed % 2 ? CASE_RAGGED : CASE_ALIGNED;
    FOR_EACH (const Param *const, param, kernel->params)
        cases[kind].aliased |= (*param)->aliases != NULL;
    if (cases[kind].aliased)
        run_case(arena, runnable, cases[kind], kind + 1, finding);
    cases[CASE_ALIGNED].shift = (Shift)(SHIFT_ALL + job->seed % 3);
    if (job->seed % 4 == 0)
        run_case(arena, runnable, cases[CASE_ALIGNED], CASE_ALIGNED + 1, finding);
}

static Spec *load(Arena *arena, const Job *job, Diagnostics *diagnostics) {
    if (job->spec.included) {
        FILE *file = fopen(string_format(arena, "%s/" INCLUDED_NAME, job->folder), "w");
        if (!file || fputs(job->spec.included, file) < 0 || fclose(file) != 0)
            abort();
    }
    return spec_load_text(arena, string_format(arena, "%s/random.yaml", job->folder),
                          job->spec.text, strlen(job->spec.text), NULL, diagnostics);
}

static void examine(Job *job) {
    static Arena storage; /* it lasts until the child exits */
    Arena *arena = &storage;
    Diagnostics diagnostics = {.text.arena = arena};
    CompileOptions options = {0};
    VEC_PUSH(arena, &options.targets, job->spec.target);
    TestCases written = {0};
    Spec *spec = load(arena, job, &diagnostics);
    int variant = job->spec.variant;
    const Kernel *kernel = spec ? spec_kernel(arena, spec, variant, NULL, &diagnostics) : NULL;
    const Compiled *compiled = kernel && spec_tests(arena, spec, variant, &written, &diagnostics)
                                   ? compile_kernel(arena, kernel, &options, &diagnostics)
                                   : NULL;
    ptxloom_device_info device;
    Runnable runnable = runnable_for_testing(arena, compiled, &device, &diagnostics);
    if (!runnable.table) {
        const char *error = strstr(text_string(&diagnostics.text), "error: ");
        bool excused = error && !job->modest && strstr(error, "KiB of shared memory");
        conclude(&job->finding, excused ? TOO_LARGE : REFUSED, error ? error : "");
        return;
    }
    if (!device_open(job->spec.target, true, &device))
        conclude(&job->finding, CRASHED, ptxloom_last_error());
    run_cases(arena, job, &runnable, &written);
    FOR_EACH (const Plan, plan, compiled->plans) {
        const char *found = static_finding(arena, module_text(arena, &plan, 1));
        if (found && !job->finding.result)
            conclude(&job->finding, REFUSED, found);
        if (job->ptxas && !job->finding.result &&
            !assembles(job, module_text(arena, &plan, 1), plan->target))
            conclude(&job->finding, UNASSEMBLED, "ptxas refused it");
        job->finding.assembled = job->ptxas != NULL;
    }
}

/* ---- The parent ---- */

static Finding examine_in_child(Job job) {
    int channel[2];
    FILE *errors = tmpfile();
    fflush(stdout);
    pid_t child = errors && pipe(channel) == 0 ? fork() : -1;
    if (child < 0) {
        perror("random_specs");
        exit(EXIT_FAILURE);
    }
    job.finding = (Finding){0};
    if (child == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS});
        dup2(fileno(errors), STDERR_FILENO);
        examine(&job);
        exit(write(channel[1], &job.finding, sizeof job.finding) != sizeof job.finding);
    }
    close(channel[1]);
    int status = 0;
    bool whole = read(channel[0], &job.finding, sizeof job.finding) == sizeof job.finding;
    waitpid(child, &status, 0);
    if (!whole || status || job.finding.result == UNASSEMBLED) {
        char *message = job.finding.message;
        job.finding.result = whole && !status ? UNASSEMBLED : CRASHED;
        int start = snprintf(message, MESSAGE_BYTES,
                             "signal %d: ", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
        ssize_t length =
            pread(fileno(errors), message + start, (size_t)(MESSAGE_BYTES - start - 1), 0);
        message[start + (length > 0 ? length : 0)] = '\0';
    }
    close(channel[0]);
    fclose(errors);
    return job.finding;
}

/* Crashes and refusals must keep their first words, numbers apart, lest one turn into another. */
static bool same_failure(const Finding *a, const Finding *b) {
    const char *x = a->message, *y = b->message;
    for (int letters = 0; a->result != WRONG && letters < 60 && *x != '\n' && (*x || *y);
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

static Finding examine_tape(Job *job, Tape *tape) {
    job->spec = write_random_spec(tape, job->large, job->modest);
    return examine_in_child(*job);
}

static bool still_fails(Tape *tape, void *context) {
    Job job = *(const Job *)context;
    Finding finding = examine_tape(&job, tape);
    return same_failure(&job.finding, &finding);
}

static void print_spec(const Job *job, const char *remark) {
    printf("---\n# seed %llu, variant %d, on %s: ", (unsigned long long)job->seed,
           job->spec.variant + 1, job->spec.target->name);
    for (; *remark; remark++)
        printf(*remark == '\n' ? "%c# " : "%c", *remark);
    printf("\n%s", job->spec.text);
    if (job->spec.included)
        printf("---\n# " INCLUDED_NAME "\n%s", job->spec.included);
}

static void report_failure(Job job, Tape tape, int shrink_budget) {
    job.ptxas = job.finding.result == UNASSEMBLED ? job.ptxas : NULL;
    Tape small = tape_shrink(tape, still_fails, &job, shrink_budget);
    Finding finding = examine_tape(&job, &(Tape){tape.arena, .replayed = &small.made});
    print_spec(&job, finding.result >= WRONG ? finding.message : job.finding.message);
}

typedef struct Settings {
    long first, count, assemble_every, shrink_budget;
    const char *ptxas;
    bool large, print;
} Settings;

static bool read_settings(int count, char **words, Settings *settings) {
    if (count < 3)
        return false;
    *settings =
        (Settings){strtol(words[1], NULL, 10), strtol(words[2], NULL, 10), 1, 1000, .ptxas = NULL};
    for (int i = 3; i < count; i++) {
        if (strcmp(words[i], "--ptxas") == 0 && i + 2 < count) {
            settings->ptxas = words[++i];
            settings->assemble_every = strtol(words[++i], NULL, 10);
        } else if (strcmp(words[i], "--shrink") == 0 && i + 1 < count) {
            settings->shrink_budget = strtol(words[++i], NULL, 10);
        } else if (strcmp(words[i], "--large") == 0) {
            settings->large = true;
        } else if (!(settings->print = strcmp(words[i], "--print") == 0)) {
            return false;
        }
    }
    return settings->count > 0 && settings->assemble_every > 0;
}

typedef struct Tally {
    long right, failed, undecided, modest;
    Finding sums;
} Tally;

static void run_seed(const Settings *settings, const char *folder, long seed, Tally *tally) {
    Arena arena = {0};
    Tape tape = {&arena, .random = {(uint64_t)seed}};
    Job job = {(uint64_t)seed, settings->large, .folder = folder,
               .ptxas = seed % settings->assemble_every ? NULL : settings->ptxas};
    const Finding *finding = &job.finding;
    job.finding = examine_tape(&job, &tape);
    if (finding->result == TOO_LARGE) {
        job.modest = true;
        job.finding = examine_tape(&job, &(Tape){&arena, .replayed = &tape.made});
    }
    bool failed = finding->result != RIGHT;
    if (settings->print)
        print_spec(&job, finding->message);
    if (failed)
        report_failure(job, tape, (int)settings->shrink_budget);
    else if (!finding->cases)
        printf("# seed %ld was not decided: %s\n", seed, finding->message);
    tally->right += !failed && finding->cases;
    tally->undecided += !failed && !finding->cases;
    tally->failed += failed;
    tally->modest += job.modest;
    tally->sums.cases += finding->cases;
    tally->sums.assembled += finding->assembled;
    tally->sums.on_tensor_cores += finding->on_tensor_cores;
    tally->sums.on_wgmma += finding->on_wgmma;
    tally->sums.with_windows += finding->with_windows;
    tally->sums.compared += finding->compared;
    tally->sums.unchecked += finding->unchecked;
    arena_release(&arena);
}

int main(int count, char **words) {
    Settings settings;
    if (!read_settings(count, words, &settings)) {
        fputs("usage: random_specs FIRST COUNT [--ptxas PATH EVERY] [--shrink TESTS] [--large] "
              "[--print]\n",
              stderr);
        return 2;
    }
    if (settings.ptxas && access(settings.ptxas, X_OK) != 0) {
        printf("skipped: there is no ptxas at %s\n", settings.ptxas);
        return SKIPPED;
    }
    setenv("PTXLOOM_DRIVER", "emulator", 0);
    setenv("PTXLOOM_EMULATOR_THREADS", "1", 0);
    char folder[] = "/tmp/random_specs.XXXXXX", included[sizeof folder + sizeof INCLUDED_NAME];
    if (!mkdtemp(folder)) {
        perror("random_specs");
        return EXIT_FAILURE;
    }
    Tally tally = {0};
    for (long seed = settings.first; seed < settings.first + settings.count; seed++)
        run_seed(&settings, folder, seed, &tally);
    snprintf(included, sizeof included, "%s/" INCLUDED_NAME, folder);
    remove(included);
    remove(folder);
    printf("# %ld specs: %ld right, %ld failed, %ld that the host could not decide\n",
           settings.count, tally.right, tally.failed, tally.undecided);
    printf("# %ld had a row that asked for too much shared memory, and ran without its `stages` "
           "and `engine`\n",
           tally.modest);
    printf("# %d ran on tensor cores, %d of them by wgmma, and %d were assembled\n",
           tally.sums.on_tensor_cores, tally.sums.on_wgmma, tally.sums.assembled);
    printf("# %d read records through windows\n", tally.sums.with_windows);
    printf("# %d launches stored %lld values, of which %lld could have been anything\n",
           tally.sums.cases, tally.sums.compared, tally.sums.unchecked);
    return tally.failed || 2 * tally.right < settings.count;
}
