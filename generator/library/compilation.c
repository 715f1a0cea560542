#include "generator/library/compilation.h"

#include "generator/host/table.h"
#include "generator/library/copy.h"
#include "generator/library/pipeline.h"

typedef struct Work {
    Arena *arena; /* released when the compilation is done */
    const ptxloom_compiler_options *options;
    const ptxloom_request *request;
    Diagnostics diagnostics;
    const char *request_error;
} Work;

static Spec *load_spec(Work *work, const FileSystem *files) {
    Arena *arena = work->arena;
    const ptxloom_request *request = work->request;
    SpecOptions options = {
        .shipped_folder = SHIPPED_FOLDER,
        .files = files,
        .debug = request->debug,
        .missing_hint = work->options->no_file_includes
                            ? "file includes are turned off, so only the shipped specs are found"
                            : "files are found beside this one, in the include folders and among "
                              "the shipped specs"};
    for (size_t i = 0; i < work->options->include_folder_count; i++)
        VEC_PUSH(arena, &options.include_folders, work->options->include_folders[i]);
    for (size_t i = 0; i < request->define_count; i++)
        VEC_PUSH(arena, &options.settings,
                 (Setting){request->defines[i].name, request->defines[i].value});
    if (!request->text)
        return spec_load(arena, request->path, &options, &work->diagnostics);
    return spec_load_text(arena, request->path ? request->path : "<text>", request->text,
                          strlen(request->text), &options, &work->diagnostics);
}

static const ptxloom_kernel *build_table(Work *work, const FileSystem *files) {
    Arena *arena = work->arena;
    const ptxloom_request *request = work->request;
    CompileOptions options = {.dependent_launch = request->dependent_launch};
    for (size_t i = 0; i < request->target_count && !work->request_error; i++)
        work->request_error = add_target(arena, &options, request->targets[i]);
    Spec *spec = work->request_error ? NULL : load_spec(work, files);
    if (!spec)
        return NULL;
    VariantList variants = {0};
    work->request_error = select_variants(arena, spec, request->variant, &variants);
    if (variants.count > 1)
        work->request_error = string_format(arena, "choose one of %s's variants: %s",
                                            spec->files.items[0]->path, variant_names(arena, spec));
    if (work->request_error)
        return NULL;
    const Compiled *compiled =
        compile_spec(arena, spec, variants.items[0], &options, &work->diagnostics);
    const ptxloom_kernel *table =
        compiled ? build_launch_table(arena, compiled, &work->diagnostics) : NULL;
    if (!table || !work->diagnostics.warnings || !work->options->warnings_are_errors)
        return table;
    report_error(&work->diagnostics, (Location){0}, "warnings are being treated as errors");
    return NULL;
}

static void copy_diagnostics(Arena *arena, const Diagnostics *from, ptxloom_compilation *to) {
    ptxloom_diagnostic *copies = NEW_ARRAY(arena, ptxloom_diagnostic, from->messages.count);
    to->diagnostics = copies;
    to->diagnostic_count = (size_t)from->messages.count;
    to->log = string_copy(arena, text_string(&from->text));
    FOR_EACH (const Message, message, from->messages) {
        const Source *source = message->location.source;
        *copies++ = (ptxloom_diagnostic){message->is_error,
                                         source ? string_copy(arena, source->path) : NULL,
                                         message->location.line,
                                         message->location.column,
                                         string_copy(arena, message->text),
                                         copy_optional(arena, message->hint)};
    }
}

void compile_request(Arena *arena, const ptxloom_compiler_options *options,
                     const ptxloom_request *request, Compilation *compilation) {
    Arena temporary = {0};
    Work work = {&temporary, options, request, .diagnostics.text.arena = &temporary};
    compilation->files = (Files){arena, .disk_allowed = !options->no_file_includes};
    FileSystem files = file_system_of(&compilation->files);
    const ptxloom_kernel *table = build_table(&work, &files);
    compilation->visible.kernel = table ? copy_table(arena, table) : NULL;
    compilation->request_error = copy_optional(arena, work.request_error);
    copy_diagnostics(arena, &work.diagnostics, &compilation->visible);
    arena_release(&temporary);
}
