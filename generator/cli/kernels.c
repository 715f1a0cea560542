/* A spec's way from its file to a launch table, as the shared options steer it. */
#include "generator/cli/cli.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const Target *parse_target(Invocation *invocation, const char *name) {
    CompileOptions options = {0};
    const char *error = add_target(invocation->arena, &options, name);
    if (error)
        usage_error(invocation, "%s", error);
    return error ? NULL : options.targets.items[0];
}

ExitStatus load_spec(Invocation *invocation, const char *path, LoadedSpec *loaded) {
    Arena *arena = invocation->arena;
    Spec *spec = spec_load(arena, path, &invocation->spec_options, &invocation->diagnostics);
    *loaded = (LoadedSpec){.spec = spec};
    if (!spec)
        return STATUS_FAILURE;
    FOR_EACH (const Source *, file, spec->files)
        VEC_PUSH(arena, &invocation->inputs, (*file)->path);
    const char *error =
        select_variants(arena, spec, option_value(invocation, &variant_option), &loaded->variants);
    return error ? usage_error(invocation, "%s", error) : STATUS_SUCCESS;
}

const Compiled *compile_variant(Invocation *invocation, Arena *arena, Spec *spec, int variant,
                                const Target *const *wanted, int wanted_count) {
    Text dump = {.arena = arena};
    CompileOptions options = {.dump_after = option_value(invocation, &dump_option), .dump = &dump};
    options.dependent_launch = option_value(invocation, &dependent_option) != NULL;
    for (int i = 0; i < wanted_count; i++)
        add_target(arena, &options, wanted[i]->name);
    const Compiled *compiled =
        compile_spec(arena, spec, variant, &options, &invocation->diagnostics);
    fputs(text_string(&dump), stderr);
    if (compiled && options.dump_after && !dump.length)
        report_warning(&invocation->diagnostics, (Location){0},
                       "no pass is called `%s`; `--dump all` shows them all", options.dump_after);
    return compiled && !check_warnings(invocation) ? compiled : NULL;
}

static bool parse_integer(ScalarType type, const char *text, ptxloom_argument *argument) {
    const char *digits = text + (*text == '-' || *text == '+');
    int base = strncmp(digits, "0x", 2) == 0 ? 16 : 10;
    char *end;
    errno = 0;
    if (type == TYPE_U64) {
        argument->u64 = strtoull(text, &end, base);
        return !errno && !*end && end != text && *text != '-';
    }
    int64_t value = strtoll(text, &end, base);
    if (type == TYPE_I64)
        argument->i64 = value;
    else
        argument->u32 = (uint32_t)value;
    return !errno && !*end && end != text && value >= type_lowest(type).integer &&
           value <= type_highest(type).integer;
}

static bool parse_real(ScalarType type, const char *text, ptxloom_argument *argument) {
    char *end;
    errno = 0;
    double value;
    if (type == TYPE_F32)
        value = argument->f32 = strtof(text, &end);
    else
        value = argument->f64 = strtod(text, &end);
    return !*end && end != text && !(errno && isinf(value));
}

bool parse_argument(Invocation *invocation, const Param *param, const char *text,
                    ptxloom_argument *argument) {
    ScalarType type = param->kind == PARAM_DIM ? TYPE_I64 : param->type.scalar;
    *argument = (ptxloom_argument){.u64 = 0};
    if (type_is_float(type) ? parse_real(type, text, argument)
                            : parse_integer(type, text, argument))
        return true;
    usage_error(invocation, "%s takes a value of type %s, not `%s`", param->name, type_name(type),
                text);
    return false;
}

static ExitStatus read_for_item(Invocation *invocation, const Kernel *kernel, const char *item,
                                ImaginedLaunch *launch) {
    Setting setting;
    if (!split_setting(invocation->arena, item, &setting))
        return usage_error(invocation, "--for takes NAME=VALUE, not `%s`", item);
    Text known = {.arena = invocation->arena};
    for (int i = 0; i < kernel->params.count; i++) {
        const Param *param = kernel->params.items[i];
        if (param_is_tensor(param))
            continue;
        text_printf(&known, "%s%s", known.length ? ", " : "", param->name);
        if (strcmp(param->name, setting.name) != 0)
            continue;
        if (launch->given[i])
            return usage_error(invocation, "--for gives %s twice", param->name);
        launch->given[i] = true;
        bool parsed = parse_argument(invocation, param, setting.value, &launch->arguments[i]);
        return parsed ? STATUS_SUCCESS : STATUS_USAGE;
    }
    return usage_error(invocation, "%s has no dim or scalar `%s`; it has %s", kernel->name,
                       setting.name, known.length ? known.data : "none");
}

ExitStatus imagine_launch(Invocation *invocation, const Compiled *compiled, const Target *target,
                          ImaginedLaunch *launch) {
    Arena *arena = invocation->arena;
    const Kernel *kernel = compiled->kernel;
    *launch = (ImaginedLaunch){
        .table = build_launch_table(arena, compiled, &invocation->diagnostics),
        .arguments = NEW_ARRAY(arena, ptxloom_argument, kernel->params.count),
        .given = NEW_ARRAY(arena, bool, kernel->params.count),
        .passed_over = NEW_ARRAY(arena, const char *, compiled->plans.count),
    };
    if (!launch->table)
        return STATUS_FAILURE;
    StringList items = option_list(invocation, &for_option);
    FOR_EACH (const char *, item, items) {
        ExitStatus status = read_for_item(invocation, kernel, *item, launch);
        if (status)
            return status;
    }
    ptxloom_device_info device = device_for_target(target);
    if (ptxloom_choose_plan(launch->table, &device, launch->arguments, launch->given,
                            &launch->choice, launch->passed_over) != PTXLOOM_OK)
        return command_error(invocation, "%s", ptxloom_last_error());
    return STATUS_SUCCESS;
}
