/* `ptxloom build`: a header and a C file for each spec. Nothing is written until every spec has
 * compiled, so a mistake leaves the earlier outputs as they were. */
#include "generator/cli/findings.h"
#include "generator/host/c_files.h"

static const Option output_option = {"-o", "DIR", .help = "where to write STEM.h and STEM.c"};
static const Option prefix_option = {"--prefix", "P", .help = "start every C name with P_"};
static const Option targets_option = {"--targets", "LIST", "the devices to write code for",
                                      .repeats = true};
static const Option depfile_option = {"--depfile", "F",
                                      .help = "list the files that were read, for Make or Ninja"};
static const Option cubin_option = {"--cubin", .help = "embed machine code from ptxas too"};
static const Option ptxas_option = {"--ptxas", "PATH",
                                    .help = "the ptxas for --cubin, if not the one on PATH"};

typedef struct Build {
    Invocation *invocation;
    const char *folder;
    CompileOptions options;
    VEC(CUnit) units;
    Text depfile;
    const char *ptxas;
    bool *lacks_cubins; /* by target */
} Build;

static ExitStatus read_targets(Build *build) {
    Invocation *invocation = build->invocation;
    StringList names = option_list(invocation, &targets_option);
    if (invocation->target)
        VEC_PUSH(invocation->arena, &names, invocation->target->name);
    FOR_EACH (const char *, name, names) {
        const char *error = add_target(invocation->arena, &build->options, *name);
        if (error)
            return usage_error(invocation, "%s", error);
    }
    return STATUS_SUCCESS;
}

static const char *stem_of(Arena *arena, const char *path) {
    const char *name = path_name(path);
    const char *dot = strrchr(name, '.');
    return string_slice(arena, name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
}

static const char *output_path(const Build *build, const CUnit *unit, const char *ending) {
    bool slash = !*path_name(build->folder);
    return string_format(unit->arena, "%s%s%s%s", build->folder, slash ? "" : "/", unit->stem,
                         ending);
}

static void append_make_path(Text *text, const char *path) {
    text_append_bytes(text, path, path_drive_length(path));
    for (path += path_drive_length(path); *path; path++) {
        if (strchr(" #$:", *path))
            text_append(text, *path == '$' ? "$" : "\\");
        text_append_bytes(text, path_is_separator(*path) ? "/" : path, 1);
    }
}

/* As `cc -MP` does, an empty rule keeps Make going when an included file has been deleted. */
static void add_dependencies(Build *build, const CUnit *unit, const Spec *spec) {
    Text *text = &build->depfile;
    append_make_path(text, output_path(build, unit, ".c"));
    text_append(text, ":");
    FOR_EACH (const Source *, file, spec->files) {
        text_append(text, " ");
        append_make_path(text, (*file)->path);
    }
    text_append(text, "\n");
    for (int i = 1; i < spec->files.count; i++) {
        append_make_path(text, spec->files.items[i]->path);
        text_append(text, ":\n");
    }
}

/* A depfile can hold no comment, so it is known by its form: the first rule makes STEM.c from a
 * file of that stem, and no rule has a recipe. */
static bool is_our_depfile(const char *start, size_t length) {
    const char *end = strchr(start, '\n'), *colon = strstr(start, ".c: ");
    if (strlen(start) != length || strstr(start, "\n\t") || !colon || (end && colon > end))
        return false;
    const char *stem = colon;
    while (stem > start && stem[-1] != '/')
        stem--;
    bool names_spec = false;
    for (const char *at = colon + 4; *at && at != end; at++)
        names_spec |=
            (at == colon + 4 || at[-1] == '/') && !strncmp(at, stem, (size_t)(colon - stem));
    for (const char *next; end && (next = strchr(end + 1, '\n')); end = next) {
        colon = strstr(end, ".c: ");
        if (next[-1] != ':' && (!colon || colon > next))
            return false;
    }
    return names_spec;
}

static bool is_built_for(const Build *build, const Compiled *compiled, const Target *target) {
    bool built = !build->options.targets.count &&
                 (target == target_baseline() || (target->is_default && target->last_capability));
    FOR_EACH (const Target *, listed, build->options.targets)
        built |= *listed == target;
    FOR_EACH (const Plan, plan, compiled->plans)
        built |= plan->target == target;
    return built;
}

/* A default target that is newer than the ptxas keeps only its PTX. One that was asked for must
 * assemble, as must the oldest. */
static void find_assembler(Build *build) {
    Invocation *invocation = build->invocation;
    const char *named = option_value(invocation, &ptxas_option);
    build->ptxas = named ? named : "ptxas";
    build->lacks_cubins = NEW_ARRAY(invocation->arena, bool, target_count);
    for (int i = 0; i < target_count && !build->options.targets.count; i++)
        build->lacks_cubins[i] = targets[i].ptx_version > targets[0].ptx_version &&
                                 !assembler_knows(invocation, build->ptxas, &targets[i]);
}

/* A plan gets machine code for each capability among the build's targets that can run it. */
static ExitStatus add_cubins(Build *build, const Compiled *compiled, ptxloom_kernel *table) {
    Invocation *invocation = build->invocation;
    for (int i = 0; i < compiled->plans.count; i++) {
        const Plan *plan = &compiled->plans.items[i];
        const char *ptx = module_text(invocation->arena, &plan, 1);
        int done = 0;
        for (const Target *target = targets; target < targets + target_count; target++) {
            if (target->capability == done || !target_implies(target, plan->target) ||
                table->plans[i].shared_bytes > (uint32_t)target->shared_kib * 1024 ||
                build->lacks_cubins[target - targets] || !is_built_for(build, compiled, target))
                continue;
            size_t length;
            const char *cubin = assemble(invocation, build->ptxas, ptx, target, &length);
            if (!cubin)
                return STATUS_FAILURE;
            done = target->capability;
            add_image(invocation->arena, table, i, done, cubin, length);
        }
    }
    return STATUS_SUCCESS;
}

static ExitStatus check_stem(const Build *build, const char *path, const char *stem) {
    if (strpbrk(stem, "\"\\\n") || strstr(stem, "??"))
        return command_error(build->invocation, "%s has a name that C cannot #include", path);
    FOR_EACH (const CUnit, earlier, build->units) {
        if (strcmp(earlier->stem, stem) == 0)
            return command_error(build->invocation, "%s and %s would both be written to %s.c",
                                 earlier->spec->path, path, stem);
    }
    return STATUS_SUCCESS;
}

static ExitStatus add_unit(Build *build, const char *path) {
    Invocation *invocation = build->invocation;
    Arena *arena = invocation->arena;
    CUnit unit = {arena, option_value(invocation, &prefix_option), .stem = stem_of(arena, path)};
    LoadedSpec loaded;
    ExitStatus status = check_stem(build, path, unit.stem);
    status = status ? status : load_spec(invocation, path, &loaded);
    if (status)
        return status;
    unit.spec = loaded.spec->files.items[0];
    FOR_EACH (int, variant, loaded.variants) {
        const Compiled *compiled =
            compile_variant(invocation, arena, loaded.spec, *variant, build->options.targets.items,
                            build->options.targets.count);
        ptxloom_kernel *table =
            compiled ? build_launch_table(arena, compiled, &invocation->diagnostics) : NULL;
        if (!table || verify_compiled(invocation, loaded.spec, compiled) ||
            (option_value(invocation, &cubin_option) && add_cubins(build, compiled, table)))
            return STATUS_FAILURE;
        VEC_PUSH(arena, &unit.launchers, (Launcher){compiled->kernel, table});
    }
    const Spec *unbatched =
        loaded.spec->parity.single ? load_unbatched(invocation, arena, loaded.spec) : NULL;
    for (int i = 0; unbatched && i < unbatched->files.count; i++) {
        VEC_PUSH(arena, &loaded.spec->files, unbatched->files.items[i]);
        VEC_PUSH(arena, &invocation->inputs, unbatched->files.items[i]->path);
    }
    add_dependencies(build, &unit, loaded.spec);
    VEC_PUSH(arena, &build->units, unit);
    return STATUS_SUCCESS;
}

static OutputFile c_file(const char *path, const char *text, bool keep_if_unchanged) {
    return (OutputFile){path, text, strlen(text), is_generated_c, keep_if_unchanged};
}

/* A C file is what a build system looks at, so it always gets a new time, and comes last. */
static ExitStatus write_units(Build *build) {
    Arena *arena = build->invocation->arena;
    const char *depfile = option_value(build->invocation, &depfile_option);
    VEC(OutputFile) files = {0};
    if (depfile)
        VEC_PUSH(arena, &files,
                 (OutputFile){depfile, text_string(&build->depfile), build->depfile.length,
                              is_our_depfile, false});
    FOR_EACH (const CUnit, unit, build->units) {
        VEC_PUSH(arena, &files, c_file(output_path(build, unit, ".h"), header_text(unit), true));
        VEC_PUSH(arena, &files, c_file(output_path(build, unit, ".c"), source_text(unit), false));
    }
    return write_outputs(build->invocation, files.items, files.count);
}

static ExitStatus run_build(Invocation *invocation) {
    Build build = {invocation, option_value(invocation, &output_option),
                   .depfile.arena = invocation->arena};
    const char *prefix = option_value(invocation, &prefix_option);
    if (!build.folder)
        return usage_error(invocation, "`build` needs a folder to write to: -o DIR");
    if (prefix && !is_c_identifier(prefix))
        return usage_error(invocation, "the prefix `%s` is not a C identifier", prefix);
    ExitStatus status = read_targets(&build);
    if (option_value(invocation, &cubin_option))
        find_assembler(&build);
    for (int i = 0; i < invocation->operands.count && status != STATUS_USAGE; i++) {
        ExitStatus added = add_unit(&build, invocation->operands.items[i]);
        status = added ? added : status;
    }
    if (status)
        return status;
    if (!check_c_names(build.units.items, build.units.count, &invocation->diagnostics))
        return STATUS_FAILURE;
    return check_warnings(invocation) ? STATUS_FAILURE : write_units(&build);
}

const Command build_command = {
    .name = "build",
    .usage = "SPEC... -o DIR [--prefix P] [--targets LIST] [--depfile F] [--cubin]",
    .summary = "write a C header and source with typed launchers for each spec",
    .details =
        "Writes DIR/STEM.h and DIR/STEM.c for each STEM.yaml. They need only a C compiler\n"
        "and the runtime. The default targets are sm_80,sm_90a,sm_100f,sm_120f, and any that\n"
        "a spec's types or schedules need. An unchanged header is not rewritten, and a\n"
        "failure leaves every file as it was. Only files that ptxloom generated are replaced.",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .options =
        (const Option *const[]){&output_option, &prefix_option, &targets_option, &depfile_option,
                                &cubin_option, &ptxas_option, SPEC_OPTIONS, NULL},
    .run = run_build,
};
