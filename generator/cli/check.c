/* `ptxloom check`: the static checks, of PTX files and of what specs compile to. */
#include "generator/cli/findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const Option threads_option = {"--threads", "X[,Y[,Z]]",
                                      .help = "the block of entries that have no .reqntid"};

typedef struct Checking {
    Invocation *invocation;
    CheckOptions options;
    Text functions; /* the items of a JSON list */
    bool json;
} Checking;

static const char *summary_of(Arena *arena, const Findings *findings) {
    Text text = {.arena = arena};
    unsigned named = 0;
    FOR_EACH (const Finding, finding, *findings) {
        if (!(named >> finding->code & 1))
            text_printf(&text, "%s%s%s", named ? ", " : "", finding_code_name(finding->code),
                        finding->is_warning ? " (a warning)" : "");
        named |= 1u << finding->code;
    }
    return named ? text.data : "ok";
}

/* `entry` is NULL unless the function is our own. */
static ExitStatus show_function(Checking *checking, const char *path, const ReadModule *read,
                                const FunctionReport *report, const Entry *entry) {
    Arena *arena = checking->invocation->arena;
    long long bytes = report->shared_bytes + (entry ? entry->dynamic_shared_bytes : 0);
    bool unsized = report->has_dynamic_shared && !entry;
    Text findings = {.arena = arena}, *json = &checking->functions;
    ExitStatus status = STATUS_SUCCESS;
    FOR_EACH (const Finding, finding, report->findings) {
        report_finding(checking->invocation, read, finding);
        append_finding(&findings, read, finding);
        status = finding->is_warning ? status : STATUS_FAILURE;
    }
    flush_diagnostics(checking->invocation);
    text_printf(json, "%s\n  {\"file\": ", json->length ? "," : "");
    text_append_json(json, path);
    text_append(json, ", \"name\": ");
    text_append_json(json, report->function->name);
    text_printf(json,
                ", \"barriers\": %d, \"shared_bytes\": %lld, \"dynamic_shared\": %s, "
                "\"findings\": [%s]}",
                report->barriers, bytes, unsized ? "true" : "false", text_string(&findings));
    if (!checking->json)
        printf("%s: %s: %d barrier%s, %lld bytes of shared memory%s: %s\n", path,
               report->function->name, report->barriers, report->barriers == 1 ? "" : "s", bytes,
               unsized ? " and a dynamic array" : "", summary_of(arena, &report->findings));
    return status;
}

static ExitStatus check_read_module(Checking *checking, Arena *arena, const char *path,
                                    const ReadModule *read, const Plan *plan) {
    CheckOptions options = checking->options;
    options.related_params = read->spec != NULL;
    CheckReport reports = check_module(arena, read->module, &options);
    if (!reports.count)
        return command_error(checking->invocation, "%s has no function to check", path);
    ExitStatus status = STATUS_SUCCESS;
    FOR_EACH (const FunctionReport, report, reports) {
        const Entry *entry = NULL;
        for (int i = 0; plan && i < plan->entries.count; i++)
            if (!strcmp(plan->entries.items[i].name, report->function->name))
                entry = &plan->entries.items[i];
        status |= show_function(checking, path, read, report, entry);
    }
    return status;
}

static ExitStatus check_variant(Checking *checking, Arena *arena, const char *path, Spec *spec,
                                int variant) {
    Invocation *invocation = checking->invocation;
    const Compiled *compiled = compile_variant(invocation, arena, spec, variant,
                                               &invocation->target, invocation->target != NULL);
    if (!compiled)
        return STATUS_FAILURE;
    ExitStatus status = STATUS_SUCCESS;
    FOR_EACH (const Plan, plan, compiled->plans) {
        ReadModule read;
        status |= read_plan(invocation, arena, spec, plan, &read)
                      ? check_read_module(checking, arena, path, &read, plan)
                      : STATUS_FAILURE;
    }
    if (!spec->parity.single)
        return status;
    ParityReport dispatch;
    if (verify_unbatched(invocation, spec, compiled, &dispatch))
        return STATUS_FAILURE;
    if (!checking->json)
        printf("%s: %s: parity with %s, %s: ok\n", path, compiled->kernel->name,
               spec->parity.single, dispatch_text(arena, &dispatch));
    return status;
}

static ExitStatus check_file(Checking *checking, const char *path) {
    Invocation *invocation = checking->invocation;
    const char *suffix = strrchr(path, '.');
    if (!suffix || (strcasecmp(suffix, ".yaml") != 0 && strcasecmp(suffix, ".yml") != 0)) {
        ReadModule read;
        return read_ptx_file(invocation, path, false, &read)
                   ? check_read_module(checking, invocation->arena, path, &read, NULL)
                   : STATUS_FAILURE;
    }
    LoadedSpec loaded;
    ExitStatus status = load_spec(invocation, path, &loaded);
    for (int i = 0; loaded.spec && i < loaded.variants.count; i++) {
        Arena arena = {0};
        status |= check_variant(checking, &arena, path, loaded.spec, loaded.variants.items[i]);
        arena_release(&arena);
    }
    return status;
}

static bool read_threads(const Invocation *invocation, int threads[3]) {
    StringList sides = option_list(invocation, &threads_option);
    long size = 1;
    for (int axis = 0; sides.count && axis < 3; axis++) {
        char *end = NULL;
        long side = axis < sides.count ? strtol(sides.items[axis], &end, 10) : 1;
        if ((end && *end) || side < 1 || side > 1024)
            return false;
        size *= threads[axis] = (int)side;
    }
    return sides.count <= 3 && size <= 1024;
}

static ExitStatus run_check(Invocation *invocation) {
    Checking checking = {invocation, .functions.arena = invocation->arena,
                         .json = option_value(invocation, &json_option) != NULL};
    if (!read_threads(invocation, checking.options.threads))
        return usage_error(invocation, "--threads takes a block of 1 to 1024 threads, not `%s`",
                           option_value(invocation, &threads_option));
    ExitStatus worst = STATUS_SUCCESS;
    FOR_EACH (const char *, path, invocation->operands) {
        ExitStatus status = check_file(&checking, *path);
        worst = status > worst ? status : worst;
        flush_diagnostics(invocation);
    }
    if (checking.json)
        printf("{\"ok\": %s, \"functions\": [%s]}\n", worst ? "false" : "true",
               text_string(&checking.functions));
    return worst;
}

const Command check_command = {
    .name = "check",
    .usage = "FILE...",
    .summary = "check a spec, or PTX from any compiler, without running it",
    .details =
        "Looks for barriers that only some threads reach, missing barriers, shared addresses of\n"
        "the wrong kind, and registers that are read before they are written. A .yaml file is\n"
        "compiled first, and checked for `parity`. Warnings leave the exit status at 0.",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .options = (const Option *const[]){&threads_option, &json_option, SPEC_OPTIONS, NULL},
    .run = run_check,
};
