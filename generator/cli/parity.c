/* `ptxloom parity`: a batched kernel's PTX against that of its unbatched reference. */
#include "generator/cli/findings.h"

#include <stdio.h>

static const Option batch_option = {"--batch-param", "NAME",
                                    .help = "the batch count's parameter; m_dim by default"};
static const Option entry_options[] = {
    {"--single-entry", "NAME", .help = "the entry of SINGLE, if not its first"},
    {"--batched-entry", "NAME", .help = "the entry of BATCHED, if not its first"},
};

static const PtxFunction *choose_entry(Invocation *invocation, const ReadModule *read,
                                       const Option *option) {
    const char *wanted = option_value(invocation, option);
    const PtxFunction *chosen = NULL;
    Text known = {.arena = invocation->arena};
    int count = 0;
    FOR_EACH (PtxFunction *, function, read->module->functions) {
        if (!(*function)->is_entry || !(*function)->has_body)
            continue;
        text_printf(&known, "%s%s", count++ ? ", " : "", (*function)->name);
        if (!chosen && (!wanted || !strcmp(wanted, (*function)->name)))
            chosen = *function;
    }
    /* A fragment may be nothing but a declaration of shared memory. */
    if (!count && !wanted && read->module->variables.count && !read->module->functions.count)
        return arena_copy(invocation->arena,
                          &(PtxFunction){.name = "fragment", .line = 1, .is_entry = true},
                          sizeof(PtxFunction));
    if (!chosen)
        command_error(invocation, "%s has no entry%s%s%s%s", read->file->path,
                      count ? " called " : "", count ? wanted : "", count ? "; it has " : "",
                      text_string(&known));
    else if (count > 1 && !wanted)
        report_warning(&invocation->diagnostics, (Location){read->file, chosen->line, 1, 1, NULL},
                       "this is the first of %d entries; %s chooses another", count, option->name);
    return chosen;
}

static void print_report(Invocation *invocation, const ReadModule reads[2],
                         const ParityKernel kernels[2], const ParityReport *report) {
    Arena *arena = invocation->arena;
    Text findings = {.arena = arena}, codes = {.arena = arena}, json = {.arena = arena};
    FOR_EACH (const Finding, finding, report->findings) {
        const ReadModule *read = &reads[finding->function == kernels[1].function];
        report_finding(invocation, read, finding);
        append_finding(&findings, read, finding);
        if (!strstr(text_string(&codes), finding_code_name(finding->code)))
            text_printf(&codes, "%s%s", codes.length ? ", " : "", finding_code_name(finding->code));
    }
    flush_diagnostics(invocation);
    const char *single = kernels[0].function->name, *batched = kernels[1].function->name;
    if (!option_value(invocation, &json_option)) {
        printf("%s against %s: %s\ndispatch: %s\n", batched, single,
               codes.length ? codes.data : "ok", dispatch_text(arena, report));
        return;
    }
    static const char *const dispatches[] = {"null", "\"grid_y\"", "\"register_unroll\""};
    text_printf(&json, "{\"ok\": %s, \"single\": ", codes.length ? "false" : "true");
    text_append_json(&json, single);
    text_append(&json, ", \"batched\": ");
    text_append_json(&json, batched);
    printf("%s, \"dispatch\": %s, \"findings\": [%s]}\n", json.data, dispatches[report->dispatch],
           text_string(&findings));
}

static ExitStatus run_parity(Invocation *invocation) {
    ReadModule reads[2];
    ParityKernel kernels[2];
    for (int i = 0; i < 2; i++) {
        if (!read_ptx_file(invocation, invocation->operands.items[i], true, &reads[i]))
            return STATUS_FAILURE;
        kernels[i] =
            (ParityKernel){.module = reads[i].module,
                           .function = choose_entry(invocation, &reads[i], &entry_options[i])};
        if (!kernels[i].function)
            return STATUS_FAILURE;
    }
    const char *batch = option_value(invocation, &batch_option);
    ParityOptions options = {batch ? batch : "m_dim", "y"};
    ParityReport report = check_parity(invocation->arena, &kernels[0], &kernels[1], &options);
    print_report(invocation, reads, kernels, &report);
    return report.findings.count ? STATUS_FAILURE : STATUS_SUCCESS;
}

const Command parity_command = {
    .name = "parity",
    .usage = "SINGLE.ptx BATCHED.ptx",
    .summary = "check a batched kernel against its unbatched reference",
    .details = "Compares their parameters, shared memory, loops, and the types of their loads and\n"
               "conversions, and names how the batched one chooses its row. Either may be a "
               "fragment\n"
               "without a header or .reg lines. Any finding gives exit status 1.",
    .least_operands = 2,
    .most_operands = 2,
    .options = (const Option *const[]){&batch_option, &entry_options[0], &entry_options[1],
                                       &json_option, NULL},
    .run = run_parity,
};
