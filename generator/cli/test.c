/* `ptxloom test`: runs each variant's cases, and reports on them. */
#include "generator/cli/findings.h"

#include "generator/testing/harness/suite.h"

#include <stdio.h>
#include <stdlib.h>

/* One fault usually fails many cases in the same way. */
enum { MOST_FAILURES_SHOWN = 3 };

static const Option written_option = {"--written", NULL, "run only the cases that the spec gives",
                                      false};
static const Option sample_option = {"--sample", NULL,
                                     "share the added cases out among the variants", false};
static const Option case_option = {"--case", "N", "run only case N of each variant", false};
static const Option seed_option = {"--seed", "N", "fill the tensors from another seed", false};
static const Option verbose_option = {"--verbose", NULL, "print a line for every case", false};

static const char *const verdict_names[] = {"passed", "failed", "skipped"};

typedef struct Tester {
    Invocation *invocation;
    SuiteOptions options;
    ptxloom_device_info device;
    const char *kernel; /* the one being tested */
    int verdicts[3];    /* of its cases */
    WorstError worst;   /* among them */
    int worst_case;
    Text kernels, cases; /* the items of two JSON lists */
    bool json;
} Tester;

/* JSON has no infinity, so an error of that size is null. */
static void append_error(Text *json, const char *name, double error) {
    if (isfinite(error))
        text_printf(json, ", \"%s\": %.6g", name, error);
    else
        text_printf(json, ", \"%s\": null", name);
}

static void append_worst(Text *json, const WorstError *worst) {
    append_error(json, "worst_error", worst->relative);
    append_error(json, "worst_absolute_error", worst->absolute);
    append_member(json, "worst_tensor", worst->tensor);
    append_member(json, "worst_against", worst->against);
}

static void print_worst(const WorstError *worst) {
    printf("worst error %.2g", worst->relative);
    if (worst->tensor)
        printf(" of the largest value in %s (off by %.3g from %s)", worst->tensor, worst->absolute,
               worst->against);
}

static void append_case(Text *json, const CaseReport *report) {
    const Trial *trial = report->trial;
    text_printf(json, "%s\n    {\"case\": %d, \"line\": %d", json->length ? "," : "",
                report->number, report->location.line);
    append_member(json, "added", report->purpose);
    append_member(json, "arguments", report->arguments);
    append_member(json, "code", report->code);
    append_member(json, "result", verdict_names[trial->verdict]);
    append_member(json, "message", trial->verdict == VERDICT_PASSED ? NULL : trial->message);
    append_worst(json, &trial->worst);
    text_printf(json, ", \"compared\": %lld, \"unchecked\": %lld}", (long long)trial->compared,
                (long long)trial->unchecked);
}

static void report_case(void *context, const CaseReport *report) {
    Tester *tester = context;
    Invocation *invocation = tester->invocation;
    const Trial *trial = report->trial;
    /* A written case that cannot be checked must not look as if it had been. */
    bool fails =
        trial->verdict == VERDICT_FAILED || (trial->verdict == VERDICT_SKIPPED && !report->purpose);
    tester->verdicts[fails ? VERDICT_FAILED : trial->verdict]++;
    append_case(&tester->cases, report);
    if (trial->worst.relative > tester->worst.relative) {
        tester->worst = trial->worst;
        tester->worst.tensor = string_copy(invocation->arena, trial->worst.tensor);
        tester->worst_case = report->number;
    }

    Text title = {.arena = invocation->arena};
    text_printf(&title, "%s case %d (%s", tester->kernel, report->number, report->arguments);
    if (report->purpose)
        text_printf(&title, "%sadded for %s", *report->arguments ? "; " : "", report->purpose);
    text_printf(&title, "%s%s)", *report->code ? "; " : "", report->code);
    if (option_value(invocation, &verbose_option) && !tester->json) {
        printf("%s %s: ", title.data, verdict_names[trial->verdict]);
        if (trial->verdict == VERDICT_PASSED)
            print_worst(&trial->worst);
        printf("%s\n", trial->verdict == VERDICT_PASSED ? "" : trial->message);
        fflush(stdout);
    }
    if (!fails || tester->verdicts[VERDICT_FAILED] > MOST_FAILURES_SHOWN)
        return;
    report_error(&invocation->diagnostics, trial->cause.source ? trial->cause : report->location,
                 "%s %s: %s", title.data,
                 trial->verdict == VERDICT_FAILED ? "failed" : "cannot be checked", trial->message);
    if (trial->hint)
        report_hint(&invocation->diagnostics, "%s", trial->hint);
    flush_diagnostics(invocation);
}

static void report_kernel(Tester *tester, const char *path) {
    const int *verdicts = tester->verdicts;
    Text *json = &tester->kernels;
    text_printf(json, "%s\n  {\"passed\": %d, \"failed\": %d, \"skipped\": %d",
                json->length ? "," : "", verdicts[0], verdicts[1], verdicts[2]);
    append_member(json, "spec", path);
    append_member(json, "kernel", tester->kernel);
    append_worst(json, &tester->worst);
    text_printf(json, ", \"cases\": [%s]}", text_string(&tester->cases));
    if (tester->json)
        return;
    printf("%s: %d passed", tester->kernel, verdicts[VERDICT_PASSED]);
    for (int verdict = VERDICT_FAILED; verdict <= VERDICT_SKIPPED; verdict++)
        if (verdicts[verdict])
            printf(", %d %s", verdicts[verdict], verdict_names[verdict]);
    printf(" on %s; ", tester->device.name);
    print_worst(&tester->worst);
    if (tester->worst.tensor)
        printf(", in case %d", tester->worst_case);
    putchar('\n');
    fflush(stdout);
}

static ExitStatus test_variant(Tester *tester, Arena *arena, const char *path, Spec *spec,
                               int variant) {
    Invocation *invocation = tester->invocation;
    const Compiled *compiled = compile_variant(invocation, arena, spec, variant,
                                               &invocation->target, invocation->target != NULL);
    if (!compiled)
        return STATUS_FAILURE;
    Spec *unbatched = spec->parity.single ? load_unbatched(invocation, arena, spec) : NULL;
    tester->options.unbatched = compile_unbatched(invocation, arena, spec, unbatched, compiled);
    if (spec->parity.single && !tester->options.unbatched)
        return STATUS_FAILURE;
    tester->kernel = compiled->kernel->name;
    tester->worst = (WorstError){0};
    tester->cases.length = 0;
    text_append(&tester->cases, "");
    memset(tester->verdicts, 0, sizeof tester->verdicts);
    if (!run_suite(arena, spec, variant, compiled, &tester->options, &invocation->diagnostics))
        return STATUS_FAILURE;
    flush_diagnostics(invocation);
    report_kernel(tester, path);
    if (tester->verdicts[VERDICT_FAILED])
        return STATUS_FAILURE;
    if (!tester->verdicts[VERDICT_PASSED])
        return command_error(invocation, "no case of %s was checked", tester->kernel);
    return STATUS_SUCCESS;
}

static ExitStatus test_spec(Tester *tester, const char *path) {
    LoadedSpec loaded;
    ExitStatus status = load_spec(tester->invocation, path, &loaded);
    for (int i = 0; loaded.spec && i < loaded.variants.count; i++) {
        Arena arena = {0};
        if (option_value(tester->invocation, &sample_option) && !tester->options.only_case) {
            tester->options.share = i;
            tester->options.shares = loaded.variants.count;
        }
        if (test_variant(tester, &arena, path, loaded.spec, loaded.variants.items[i]))
            status = STATUS_FAILURE;
        arena_release(&arena);
    }
    return status;
}

static ExitStatus run_test(Invocation *invocation) {
    Arena *arena = invocation->arena;
    Tester tester = {invocation, .kernels.arena = arena, .cases.arena = arena,
                     .json = option_value(invocation, &json_option) != NULL};
    tester.options =
        (SuiteOptions){&tester.device, .report = report_case, .context = &tester,
                       .only_written = option_value(invocation, &written_option) != NULL};
    int seed;
    if (!read_count(invocation, &seed_option, 0, &seed) ||
        !read_count(invocation, &case_option, 1, &tester.options.only_case))
        return STATUS_USAGE;
    invocation->spec_options.debug = true;
    invocation->spec_options.silent = tester.json;
    tester.options.seed = (uint64_t)seed;
    if (invocation->target)
        VEC_PUSH(arena, &tester.options.compile.targets, invocation->target);
    if (!device_open(invocation->target, true, &tester.device))
        return command_error(invocation, "%s", ptxloom_last_error());

    ExitStatus worst = STATUS_SUCCESS;
    FOR_EACH (const char *, path, invocation->operands) {
        ExitStatus status = test_spec(&tester, *path);
        worst = status > worst ? status : worst;
        flush_diagnostics(invocation);
    }
    if (tester.json) {
        Text json = {.arena = arena};
        text_printf(&json, "{\"ok\": %s", worst ? "false" : "true");
        append_member(&json, "device", tester.device.name);
        printf("%s, \"emulated\": %s, \"kernels\": [%s]}\n", json.data,
               tester.device.emulated ? "true" : "false", text_string(&tester.kernels));
    }
    return worst;
}

const Command test_command = {
    .name = "test",
    .usage = "SPEC...",
    .summary = "run a spec's tests",
    .details =
        "Runs each variant on the spec's cases, and on more at the edges of its tiles, on "
        "unaligned\n"
        "pointers and under other tile sizes. Compares the outputs with the host's evaluation of\n"
        "the spec. With no GPU it uses the emulator, as a --target device and with its sanitizer.",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .options = (const Option *const[]){&written_option, &sample_option, &case_option, &seed_option,
                                       &verbose_option, &json_option, SPEC_OPTIONS, NULL},
    .run = run_test,
};
