/* The compiler refuses by name what is past its own limits. Within them, the longest chains fit a
 * small stack, the deepest nests finish, and memory grows in step with the job. */
#include "generator/driver/compile.h"
#include "tests/frontend/support.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Job {
    const char *form, *piece; /* as for try_repeated */
    int count;
    const char *words; /* of its refusal */
} Job;

/* For one target. The front end must accept it. */
static Outcome compile(Outcome outcome) {
    assert_true(outcome.accepted);
    CompileOptions options = {0};
    VEC_PUSH(&arena, &options.targets, target_find("sm_80"));
    outcome.accepted =
        compile_kernel(&arena, outcome.kernels.items[0], &options, &outcome.diagnostics) != NULL;
    outcome.messages = text_string(&outcome.diagnostics.text);
    return outcome;
}

static Outcome compile_job(Job job) {
    size_t bytes;
    return compile(try_repeated(job.form, job.piece, job.count, &bytes));
}

/* `depth` loops or branches, each opened by `head`. */
static Job nest(const char *head, int depth, const char *inside) {
    return (Job){
        string_format(&arena, "require: [M <= 1]\nbody: [$'%s'%s]", inside, repeat("]}", depth)),
        head, depth, NULL};
}

#define ONE_WARP "schedules: [{warps: 1}]\ngrid: {i: N by 32}\n"

TEST(what_is_past_a_limit_is_refused_by_name) {
    const Job jobs[] = {
        {ONE_WARP "body:\n  - atomic y[0] += sum[i, k in N by 1$](x[i + k])", " * 2", 17,
         "the most is 2^16"},
        {"schedules: [{stages: $}]\ngrid: {m: M by 128, n: M by 128}\n"
         "body:\n  - y[m * M + n] = sum[k in N by 64](a[m, k] * a[n, k + 64])",
         "8", 1, "at most 99 KiB"},
    };
    for (int i = 0; i < COUNT_OF(jobs); i++)
        assert_refused(compile_job(jobs[i]), jobs[i].words);

    const char *wide = string_format(
        &arena, "kernel: wide\nparams:\n%sscratch:\n%sbody:\n%s", repeat("  x#: in f32[1]\n", 241),
        repeat("  s#: f32[1]\n", 241), repeat("  - s#[0] = x#[0]\n", 241));
    assert_refused(compile(try_text(wide)), "more than 480 params and scratch tensors");

    /* The base kernel has two tile axes of its own. */
    const char *head = "{for: j# in N by 2, do: [";
    assert_true(compile_job(nest(head, 57, "y[i] = 1")).accepted);
    assert_refused(compile_job(nest(head, 58, "y[i] = 1")), "at most 59 tile axes");
}

TEST(only_what_a_row_asks_for_must_fit) {
    Job job = {"schedules: [{$}]\ngrid: {m: M by 64, n: M by 64}\n"
               "body:\n  - y[m * M + n] = sum[k in N by 512](a[m, k] * a[n, k + 512])",
               .count = 1};
    const char *const asking[] = {"stages: 2", "engine: wmma", "engine: fma"};
    const char *const leaving[] = {"stages: 1", "engine: mma", "engine: wgmma"};
    for (int i = 0; i < COUNT_OF(asking); i++) {
        job.piece = asking[i];
        assert_refused(compile_job(job), "at most 99 KiB");
        job.piece = leaving[i]; /* this target has no wgmma */
        Outcome outcome = compile_job(job);
        assert_true(outcome.accepted);
        assert_mentions(outcome.messages, "warning: the operands of a product do not fit");
    }
}

TEST(a_row_that_is_never_reached_gets_a_warning) {
    Job job = {"schedules: [{$}, {warps: 2}]", "warps: 1", 1, NULL};
    assert_mentions(compile_job(job).messages, "no launch reaches this schedule");
    job.piece = "when: f32 == f32";
    assert_string_equal(compile_job(job).messages, "");
}

/* Each level leaves something new for the barriers of those inside it to allow for. */
TEST(the_deepest_nests_compile) {
    const char *const heads[] = {
        "{for: j# in N, do: ['y[i + #] = x[i]', ",
        "{for: j# in N, do: ['t# = sum[k in N by 256](y[k + j#])', 'doubles[i] += t#', ",
        "{if: 'ints[#] > 0', then: ['ints[i] += 1', ",
    };
    for (int i = 0; i < COUNT_OF(heads); i++)
        assert_true(compile_job(nest(heads[i], 62, "y[i] += y[i + 1]")).accepted);
}

/* The peak of a process that compiles just this job, with a stack of 2 MiB. */
static long peak_memory(Job job) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        bool limited = setrlimit(RLIMIT_STACK, &(struct rlimit){2 << 20, 2 << 20}) == 0;
        _exit(limited && compile_job(job).accepted ? 0 : 1);
    }
    int status;
    struct rusage usage;
    assert_int_equal(wait4(child, &status, 0, &usage), child);
    if (status != 0)
        fail_msg("status %d for %d of:\n%s", status, job.count, job.piece);
    return usage.ru_maxrss;
}

#define ON_T(first) "grid: {i: N by 64}\nbody:\n  - t[i] = " first "\n$  - y[i] = x[i64(t[i])]"

TEST(ten_times_the_statements_take_at_most_twelve_times_the_memory) {
    const Job jobs[] = {
        {ON_T("x[i]"), "  - t[i] = t[i] * t[i] + #\n", 2000, NULL},
        {ON_T("i"), "  - t[i] = ints[t[i]] + (t[i] >> 1)\n", 500, NULL},
        {ON_T("x[i]"), "  - t[i] = t[i] * t[i] + y[i + #]\n  - y[i] = t[i]\n", 200, NULL},
        {ON_T("x[i]"), "  - t[i] += sum[i](t[i])\n", 300, NULL},
        {ON_T("x[i]"), "  - {if: 'ints[0] > #', then: ['t[i] += y[i]']}\n", 300, NULL},
    };
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        Job large = jobs[i];
        large.count *= 10;
        long small = peak_memory(jobs[i]);
        assert_in_range(peak_memory(large), 0, 12 * small);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        /* This is first, while the process that its children copy is small. */
        SPEC_TEST(ten_times_the_statements_take_at_most_twelve_times_the_memory),
        SPEC_TEST(what_is_past_a_limit_is_refused_by_name),
        SPEC_TEST(only_what_a_row_asks_for_must_fit),
        SPEC_TEST(a_row_that_is_never_reached_gets_a_warning),
        SPEC_TEST(the_deepest_nests_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
