/* Reads PTX for the checks, and turns what they find into diagnostics and JSON. A finding in a file
 * points at its PTX; one in our own output points at the spec line that the PTX came from. */
#include "generator/cli/findings.h"

#include <errno.h>

/* A fragment may leave out so much that prose would pass for one. */
static bool looks_like_ptx(const PtxModule *module) {
    bool evidence = module->version || module->variables.count;
    FOR_EACH (PtxFunction *, function, module->functions) {
        evidence |= strcmp((*function)->name, "fragment") != 0;
        FOR_EACH (const PtxInstruction, instruction, (*function)->instructions)
            evidence |= instruction->modifiers.count || ptx_is(instruction, "ret") ||
                        ptx_is(instruction, "bra");
    }
    return evidence;
}

bool read_ptx_file(Invocation *invocation, const char *path, bool forgiving, ReadModule *read) {
    Arena *arena = invocation->arena;
    Source *file = NEW(arena, Source);
    *file = (Source){.path = path, .name = path};
    file->text = read_whole_file(arena, path, &file->length);
    if (!file->text || strlen(file->text) != file->length) {
        command_error(invocation, "cannot read %s: %s", path,
                      file->text ? "it is not text" : strerror(errno));
        return false;
    }
    PtxError error, lenient_error;
    *read = (ReadModule){ptx_read(arena, file->text, PTX_STRICT, &error), .file = file};
    if (!read->module) {
        const PtxModule *fragment = ptx_read(arena, file->text, PTX_LENIENT, &lenient_error);
        if (fragment && looks_like_ptx(fragment) && (forgiving || !fragment->version))
            read->module = fragment;
        error = fragment ? error : lenient_error;
    }
    if (!read->module)
        report_error(&invocation->diagnostics, (Location){file, error.line, error.column, 1, NULL},
                     "%s", error.message);
    return read->module;
}

bool read_plan(Invocation *invocation, Arena *arena, const Spec *spec, const Plan *plan,
               ReadModule *read) {
    PtxError error;
    *read = (ReadModule){ptx_read(arena, module_text(arena, &plan, 1), PTX_STRICT, &error),
                         .spec = spec};
    if (!read->module)
        report_error(&invocation->diagnostics, spec->location,
                     "the PTX of %s cannot be read back, which is ptxloom's fault: line %d: %s",
                     plan->entries.items[0].name, error.line, error.message);
    return read->module;
}

Location location_in_spec(const Spec *spec, const char *file, int line, int column) {
    FOR_EACH (const Source *const, source, spec->files)
        if (file && line && !strcmp((*source)->name, file))
            return (Location){*source, line, column ? column : 1, 1, NULL};
    return spec->location;
}

static Location place_of(const ReadModule *read, const Finding *finding) {
    const PtxInstruction *at = finding->instruction;
    if (read->spec)
        return at ? location_in_spec(read->spec, at->source_file, at->source_line,
                                     at->source_column)
                  : read->spec->location;
    if (!at)
        return (Location){read->file, finding->function->line, 1, 1, NULL};
    return (Location){read->file, at->line, at->column, at->guard < 0 ? (int)strlen(at->name) : 1,
                      NULL};
}

void report_finding(Invocation *invocation, const ReadModule *read, const Finding *finding) {
    Diagnostics *diagnostics = &invocation->diagnostics;
    const PtxInstruction *at = finding->instruction;
    (finding->is_warning ? report_warning : report_error)(
        diagnostics, place_of(read, finding), "%s in %s: %s", finding_code_name(finding->code),
        finding->function->name, finding->message);
    if (read->spec && at)
        report_hint(diagnostics,
                    "this is ptxloom's fault, not the spec's; see `%s` on line %d of "
                    "that entry's module",
                    at->name, at->line);
    else if (at && at->source_file)
        report_hint(diagnostics, "this was compiled from %s:%d", at->source_file, at->source_line);
}

void append_finding(Text *json, const ReadModule *read, const Finding *finding) {
    Location location = place_of(read, finding);
    text_printf(json,
                "%s{\"code\": \"%s\", \"severity\": \"%s\", \"file\": ", json->length ? ", " : "",
                finding_code_name(finding->code), finding->is_warning ? "warning" : "error");
    text_append_json(json, location.source->path);
    text_printf(json, ", \"line\": %d, \"column\": %d, \"message\": ", location.line,
                location.column);
    text_append_json(json, finding->message);
    text_append(json, "}");
}

static bool verify_plan(Invocation *invocation, const Spec *spec, const Plan *plan) {
    Arena arena = {0};
    ReadModule read;
    bool sound = read_plan(invocation, &arena, spec, plan, &read);
    CheckReport reports = {0};
    if (sound)
        reports = check_module(&arena, read.module, &(CheckOptions){.related_params = true});
    FOR_EACH (const FunctionReport, report, reports) {
        FOR_EACH (const Finding, finding, report->findings) {
            report_finding(invocation, &read, finding);
            sound &= finding->is_warning;
        }
    }
    arena_release(&arena);
    return sound;
}

ExitStatus verify_compiled(Invocation *invocation, const Spec *spec, const Compiled *compiled) {
    FOR_EACH (const Plan, plan, compiled->plans)
        if (!verify_plan(invocation, spec, plan))
            return STATUS_FAILURE;
    return spec->parity.single ? verify_unbatched(invocation, spec, compiled, NULL)
                               : STATUS_SUCCESS;
}
