/* Compiles random specs, runs them on the emulator under its sanitizer, and compares the results
 * with the host evaluator's.
 *
 *     random_specs FIRST COUNT [--ptxas PATH EVERY] [--shrink TESTS] [--large] [--print]
 *
 * A failure is shrunk, and printed as a spec. */
#include "generator/testing/harness/invariance.h"
#include "tests/random/checks.h"
#include "tests/random/finding.h"
#include "tests/random/writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77 };

typedef struct Job {
    uint64_t seed;
    bool large, modest;
    const Target *target; /* or NULL for any */
    RandomSpec spec;
    const char *folder; /* for the file that it includes */
    const char *ptxas;  /* or NULL */
    Finding finding;
} Job;

/* ---- The child ---- */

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

/* A random spec's values may well depend on the dim. Where they do not, nor may its bits. */
static void run_invariance(Arena *arena, const Runnable *runnable, Case from, Finding *finding) {
    enum { MOST_GROWTH = 2 };
    Cases cases = {0};
    VEC_PUSH(arena, &cases, from);
    add_invariance_cases(arena, runnable, &cases);
    for (int i = 1; i < cases.count && !finding->result; i++) {
        const Case *test = &cases.items[i];
        bool small = true;
        FOR_EACH (const Param *const, dim, runnable->compiled->kernel->invariant)
            small &= test->grown[(*dim)->index].value.integer <=
                     MOST_GROWTH * from.arguments[(*dim)->index].value.integer;
        Trial trial =
            small ? run_grown(arena, runnable, test, 1) : (Trial){.verdict = VERDICT_SKIPPED};
        finding->grown |= trial.verdict == VERDICT_PASSED;
        if (trial.verdict == VERDICT_FAILED && !trial.depends_on_dim)
            conclude(finding, WRONG, string_format(arena, "%s: %s", test->purpose, trial.message));
    }
}

static void run_cases(Arena *arena, const Job *job, const Runnable *runnable,
                      const TestCases *written, Finding *finding) {
    const Kernel *kernel = runnable->compiled->kernel;
    Case cases[CASE_COUNT];
    for (int i = 0; i < CASE_COUNT; i++) {
        cases[i] = written_case(arena, runnable, &written->items[i]);
        if (i != CASE_SMALL || !finding->cases)
            run_case(runnable, cases[i], i + 1, finding);
    }
    /* Launches so small would take few of the compiler's own schedules. */
    for (int i = 0; i < runnable->compiled->plans.count; i++) {
        Case forced = cases[i % 2 ? CASE_RAGGED : CASE_ALIGNED];
        forced.forced = true;
        forced.first_plan = i;
        if (runnable->compiled->plans.items[i].schedule->chosen)
            run_case(runnable, forced, i % 2 ? CASE_RAGGED + 1 : CASE_ALIGNED + 1, finding);
    }
    run_invariance(arena, runnable, cases[job->seed % CASE_COUNT], finding);
    int kind = job->seed % 2 ? CASE_RAGGED : CASE_ALIGNED;
    FOR_EACH (const Param *const, param, kernel->params)
        cases[kind].aliased |= (*param)->aliases != NULL;
    if (cases[kind].aliased)
        run_case(runnable, cases[kind], kind + 1, finding);
    Case holed = cases[kind];
    holed.leaves_out_entries = true;
    FOR_EACH (const Param *const, param, kernel->params)
        holed.left_out = (*param)->table ? *param : holed.left_out;
    if (holed.left_out)
        run_case(runnable, holed, kind + 1, finding);
    cases[CASE_ALIGNED].shift = (Shift)(SHIFT_ALL + job->seed % 3);
    if (job->seed % 4 == 0)
        run_case(runnable, cases[CASE_ALIGNED], CASE_ALIGNED + 1, finding);
}

static Spec *load(Arena *arena, const Job *job, Diagnostics *diagnostics) {
    if (job->spec.included) {
        FILE *file = fopen(string_format(arena, "%s/" INCLUDED_NAME, job->folder), "w");
        if (!file || fputs(job->spec.included, file) < 0 || fclose(file) != 0)
            abort();
    }
    return spec_load_text(arena, string_format(arena, "%s/random.yaml", job->folder),
                          job->spec.text, strlen(job->spec.text), &(SpecOptions){.debug = true},
                          diagnostics);
}

static void examine(Arena *arena, const void *context, Finding *finding) {
    const Job *job = context;
    Diagnostics diagnostics = {.text.arena = arena};
    CompileOptions options = {.verify = true};
    VEC_PUSH(arena, &options.targets, job->spec.target);
    TestCases written = {0};
    Spec *spec = load(arena, job, &diagnostics);
    int variant = job->spec.variant;
    const Kernel *kernel = spec ? schedule_kernel(arena, spec, variant, &diagnostics) : NULL;
    const Compiled *compiled = kernel && spec_tests(arena, spec, variant, &written, &diagnostics)
                                   ? compile_kernel(arena, kernel, &options, &diagnostics)
                                   : NULL;
    ptxloom_device_info device;
    Runnable runnable = runnable_for_testing(arena, compiled, &device, &diagnostics);
    if (!runnable.table) {
        const char *error = strstr(text_string(&diagnostics.text), "error: ");
        bool excused = error && !job->modest &&
                       (strstr(error, "KiB of shared memory") || strstr(error, "`registers`"));
        conclude(finding, excused ? TOO_LARGE : REFUSED, error ? error : "");
        return;
    }
    if (!device_open(job->spec.target, true, &device))
        conclude(finding, CRASHED, ptxloom_last_error());
    run_cases(arena, job, &runnable, &written, finding);
    FOR_EACH (const Plan, plan, compiled->plans) {
        const char *found = static_finding(arena, module_text(arena, &plan, 1));
        if (found && !finding->result)
            conclude(finding, REFUSED, found);
        if (job->ptxas && !finding->result &&
            !assembles(job, module_text(arena, &plan, 1), plan->target))
            conclude(finding, UNASSEMBLED, "ptxas refused it");
        finding->assembled = job->ptxas != NULL;
    }
}

/* ---- The parent ---- */

static Finding examine_tape(Job *job, Tape *tape) {
    job->spec = write_random_spec(tape, job->target, job->large, job->modest);
    return examine_in_child(examine, job);
}

static bool still_fails(Tape *tape, void *context) {
    Job job = *(const Job *)context;
    Finding finding = examine_tape(&job, tape);
    return same_failure(&job.finding, &finding);
}

static void print_spec(const Job *job, const char *remark) {
    printf("---\n# seed %llu, variant %d, on %s: ", (unsigned long long)job->seed,
           job->spec.variant + 1, job->spec.target->name);
    print_comment(remark);
    fputs(job->spec.text, stdout);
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
    const Target *target;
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
        } else if (strcmp(words[i], "--target") == 0 && i + 1 < count &&
                   target_find(words[i + 1])) {
            settings->target = target_find(words[++i]);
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
    Job job = {(uint64_t)seed, settings->large, .target = settings->target, .folder = folder,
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
    tally->sums.in_clusters += finding->in_clusters;
    tally->sums.with_windows += finding->with_windows;
    tally->sums.rewritten += finding->rewritten;
    tally->sums.grown += finding->grown;
    tally->sums.compared += finding->compared;
    tally->sums.unchecked += finding->unchecked;
    arena_release(&arena);
}

int main(int count, char **words) {
    Settings settings;
    if (!read_settings(count, words, &settings)) {
        fputs("usage: random_specs FIRST COUNT [--ptxas PATH EVERY] [--shrink TESTS] [--large] "
              "[--target NAME] [--print]\n",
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
    printf("# %ld had a schedule that did not fit, and ran without its `stages`, `engine` and "
           "`registers`\n",
           tally.modest);
    printf("# %d ran on tensor cores, %d of them by wgmma or tcgen05; %d in clusters; %d were "
           "assembled\n",
           tally.sums.on_tensor_cores, tally.sums.on_wgmma, tally.sums.in_clusters,
           tally.sums.assembled);
    printf("# %d staged tiles of records\n", tally.sums.with_windows);
    printf("# %d had reductions split or rows packed\n", tally.sums.rewritten);
    printf("# %d kept their bits as a dim under `invariant` grew\n", tally.sums.grown);
    printf("# %d launches stored %lld values, of which %lld could have been anything\n",
           tally.sums.cases, tally.sums.compared, tally.sums.unchecked);
    return tally.failed || 2 * tally.right < settings.count;
}
