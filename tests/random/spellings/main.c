/* Speed must not depend on spelling. This rewrites GEMMs and attentions at random, compiles both
 * spellings for sm_80 and sm_90a, and requires the same engines and schedule.
 *
 *     spellings FIRST COUNT [--run EVERY] [--shrink TESTS] [--without REWRITE]... [--print]
 *
 * Every fourth rewritten spec also runs on the emulator, with the first spelling as its reference.
 * A failure is shrunk, and both specs are printed. */
#include "tests/random/checks.h"
#include "tests/random/finding.h"
#include "tests/random/spellings/spellings.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_REWRITES = 20 };

typedef struct Settings {
    long first, count, run_every, shrink_budget;
    unsigned without; /* a bit for each rewrite */
    bool print;
} Settings;

typedef struct Job {
    const Settings *settings;
    long seed;
    const char *base, *rewritten, *history;
    Finding finding;
} Job;

static const char *const target_names[] = {"sm_80", "sm_90a"};

/* The index of the target on which the rewritten spec runs, or -1. */
static int target_to_run(const Job *job) {
    long every = job->settings->run_every;
    return every && job->seed % every == 0 ? (int)(job->seed / every % 2) : -1;
}

/* ---- The child ---- */

static const Compiled *compile(Arena *arena, const char *text, const char *target, TestCases *cases,
                               Finding *finding) {
    Diagnostics diagnostics = {.text.arena = arena};
    CompileOptions options = {.verify = true};
    VEC_PUSH(arena, &options.targets, target_find(target));
    Spec *spec = spec_load_text(arena, "spelt.yaml", text, strlen(text), NULL, &diagnostics);
    const Kernel *kernel = spec ? spec_kernel(arena, spec, 0, NULL, &diagnostics) : NULL;
    const Compiled *compiled = kernel && (!cases || spec_tests(arena, spec, 0, cases, &diagnostics))
                                   ? compile_kernel(arena, kernel, &options, &diagnostics)
                                   : NULL;
    const char *error = strstr(text_string(&diagnostics.text), "error: ");
    if (!compiled)
        conclude(finding, REFUSED, error ? error : "");
    return compiled;
}

static void run(Arena *arena, const Job *job, Finding *finding) {
    const char *target = target_names[target_to_run(job)];
    TestCases cases = {0};
    const Compiled *compiled = compile(arena, job->rewritten, target, &cases, finding);
    if (!compiled)
        return;
    Diagnostics diagnostics = {.text.arena = arena};
    ptxloom_device_info device;
    Runnable runnable = runnable_for_testing(arena, compiled, &device, &diagnostics);
    if (!runnable.table)
        conclude(finding, REFUSED, text_string(&diagnostics.text));
    else if (!device_open(target_find(target), true, &device))
        conclude(finding, CRASHED, ptxloom_last_error());
    run_case(&runnable, written_case(arena, &runnable, cases.items), 1, finding);
    FOR_EACH (const Plan, plan, compiled->plans) {
        const char *found = static_finding(arena, module_text(arena, &plan, 1));
        if (found && !finding->result)
            conclude(finding, REFUSED, found);
    }
}

static void examine(Arena *arena, const void *context, Finding *finding) {
    const Job *job = context;
    if (target_to_run(job) >= 0)
        run(arena, job, finding);
    for (int i = 0; i < COUNT_OF(target_names) && !finding->result; i++) {
        const Compiled *base = compile(arena, job->base, target_names[i], NULL, finding);
        const Compiled *rewritten = compile(arena, job->rewritten, target_names[i], NULL, finding);
        if (!base || !rewritten)
            return;
        const char *before = summarize(arena, base), *after = summarize(arena, rewritten);
        finding->on_tensor_cores |= strstr(before, " mma") != NULL;
        finding->on_wgmma |= strstr(before, " wgmma") != NULL;
        if (strcmp(before, after) != 0)
            conclude(finding, DIFFERENT,
                     string_format(arena, "on %s, the base has\n%sbut the rewritten spec has\n%s",
                                   target_names[i], before, after));
    }
}

/* ---- The parent ---- */

static Finding examine_tape(Job *job, Tape *tape) {
    Spelling spelling = random_base(tape);
    job->base = spelling_text(&spelling, false);
    for (int left = 2 + tape_choose(tape, MOST_REWRITES - 1); left; left--) {
        /* The plainest choice is no rewrite at all. */
        int start = tape->made.count, rewrite = tape_choose(tape, rewrite_count + 1) - 1;
        int seed = tape_choose(tape, 256);
        if (rewrite >= 0 && !(job->settings->without >> rewrite & 1))
            rewrite_somewhere(&spelling, rewrite, seed);
        tape_close_span(tape, start);
    }
    job->rewritten = spelling_text(&spelling, target_to_run(job) >= 0);
    job->history = text_string(&spelling.history);
    return examine_in_child(examine, job);
}

static bool still_fails(Tape *tape, void *context) {
    Job job = *(const Job *)context;
    Finding finding = examine_tape(&job, tape);
    return same_failure(&job.finding, &finding);
}

static void print_specs(const Job *job) {
    printf("---\n# seed %ld, rewritten by [%s]: ", job->seed, job->history);
    print_comment(job->finding.message);
    printf("%s---\n# seed %ld, rewritten\n%s", job->base, job->seed, job->rewritten);
}

static Finding run_seed(Settings settings, long seed) {
    Arena arena = {0};
    Tape tape = {&arena, .random = {(uint64_t)seed}};
    Job job = {&settings, .seed = seed};
    Finding finding = job.finding = examine_tape(&job, &tape);
    if (finding.result == DIFFERENT)
        settings.run_every = 0;
    if (finding.result && settings.shrink_budget) {
        Tape small = tape_shrink(tape, still_fails, &job, (int)settings.shrink_budget);
        job.finding = examine_tape(&job, &(Tape){&arena, .replayed = &small.made});
    }
    if (finding.result || settings.print)
        print_specs(&job);
    arena_release(&arena);
    return finding;
}

static bool leave_out(const char *name, Settings *settings) {
    for (int i = 0; i < rewrite_count; i++) {
        if (strcmp(rewrite_name(i), name) == 0) {
            settings->without |= 1U << i;
            return true;
        }
    }
    return false;
}

static bool read_settings(int count, char **words, Settings *settings) {
    if (count < 3)
        return false;
    *settings =
        (Settings){strtol(words[1], NULL, 10), strtol(words[2], NULL, 10), 4, .shrink_budget = 150};
    for (int i = 3; i < count; i++) {
        bool has_value = i + 1 < count;
        if (has_value && strcmp(words[i], "--run") == 0)
            settings->run_every = strtol(words[++i], NULL, 10);
        else if (has_value && strcmp(words[i], "--shrink") == 0)
            settings->shrink_budget = strtol(words[++i], NULL, 10);
        else if (strcmp(words[i], "--print") == 0)
            settings->print = true;
        else if (!has_value || strcmp(words[i], "--without") != 0 ||
                 !leave_out(words[++i], settings))
            return false;
    }
    return settings->count > 0 && settings->run_every >= 0;
}

int main(int count, char **words) {
    Settings settings;
    if (!read_settings(count, words, &settings)) {
        fputs("usage: spellings FIRST COUNT [--run EVERY] [--shrink TESTS] [--without REWRITE]... "
              "[--print]\nThe rewrites are:",
              stderr);
        for (int i = 0; i < rewrite_count; i++)
            fprintf(stderr, " %s", rewrite_name(i));
        fputs("\n", stderr);
        return 2;
    }
    setenv("PTXLOOM_DRIVER", "emulator", 0);
    setenv("PTXLOOM_EMULATOR_THREADS", "1", 0);
    long results[CRASHED + 1] = {0};
    Finding sums = {0};
    for (long seed = settings.first; seed < settings.first + settings.count; seed++) {
        Finding finding = run_seed(settings, seed);
        results[finding.result]++;
        sums.cases += finding.cases;
        sums.on_tensor_cores += finding.on_tensor_cores;
        sums.on_wgmma += finding.on_wgmma;
    }
    printf("# %ld specs: %ld kept their engines and schedule, %ld did not, %ld gave a wrong "
           "result, %ld were refused and %ld crashed\n",
           settings.count, results[RIGHT], results[DIFFERENT], results[WRONG], results[REFUSED],
           results[CRASHED]);
    printf("# %d bases were seen to use mma and %d wgmma; %d rewritten specs ran on the emulator\n",
           sums.on_tensor_cores, sums.on_wgmma, sums.cases);
    /* Two spellings that both missed the tensor cores would agree, and show nothing. */
    return results[RIGHT] < settings.count || 2L * sums.on_wgmma < settings.count;
}
