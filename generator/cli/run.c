/* `ptxloom run`: one launch, from .npy files to .npy files. */
#include "generator/cli/cli.h"

#include "generator/cli/shard.h"

#include <stdio.h>

static const Option folder_option = {"-o", "DIR", "the folder for the outputs", false};

/* What the command line says of a param. */
typedef struct Given {
    const char *text; /* a number, or a file's path */
    Array array;
    const char *from; /* for a dim that has its value: where that came from */
} Given;

typedef struct Run {
    Invocation *invocation;
    const Kernel *kernel;
    Given *given; /* these two by Param.index */
    Argument *arguments;
    ptxloom_sharding sharding;
} Run;

static ExitStatus read_operand(Run *run, const char *operand) {
    Invocation *invocation = run->invocation;
    Setting setting;
    if (!split_setting(invocation->arena, operand, &setting))
        return usage_error(invocation, "run takes NAME=VALUE after the spec, not `%s`", operand);
    Text known = {.arena = invocation->arena};
    FOR_EACH (const Param *const, item, run->kernel->params) {
        const Param *param = *item;
        text_printf(&known, "%s%s", known.length ? ", " : "", param->name);
        if (strcmp(param->name, setting.name) != 0)
            continue;
        if (run->given[param->index].text)
            return usage_error(invocation, "%s is given twice", param->name);
        if (param->kind == PARAM_OUT)
            return usage_error(invocation,
                               "%s is an output: it starts as zeros, and is written "
                               "to %s.npy in the folder that -o names",
                               param->name, param->name);
        run->given[param->index].text = setting.value;
        return STATUS_SUCCESS;
    }
    return usage_error(invocation, "%s has no param `%s`; it has %s", run->kernel->name,
                       setting.name, text_string(&known));
}

static ExitStatus read_value(Run *run, const Param *param) {
    Given *given = &run->given[param->index];
    if (param_is_tensor(param)) {
        VEC_PUSH(run->invocation->arena, &run->invocation->inputs, given->text);
        const char *error = array_load(run->invocation->arena, given->text, &given->array);
        return error ? command_error(run->invocation, "%s, given for %s, %s", given->text,
                                     param->name, error)
                     : STATUS_SUCCESS;
    }
    ptxloom_argument packed;
    if (!parse_argument(run->invocation, param, given->text, &packed))
        return STATUS_USAGE;
    run->arguments[param->index].value =
        scalar_read(param->kind == PARAM_DIM ? TYPE_I64 : param->type.scalar, &packed);
    given->from = "the command line";
    return STATUS_SUCCESS;
}

static ExitStatus infer_dims(Run *run, const Param *tensor) {
    Arena *arena = run->invocation->arena;
    const Given *file = &run->given[tensor->index];
    const Extents *shape = &file->array.shape;
    int rank = tensor->shape.count + (tensor->type.record != NULL);
    if (shape->count != rank)
        return command_error(run->invocation, "%s holds %s%s, but `%s: %s` needs %d dimension%s%s",
                             file->text, file->array.dtype, extents_text(arena, shape),
                             tensor->name, tensor->declaration, rank, rank == 1 ? "" : "s",
                             tensor->type.record ? ", the last for a record's bytes" : "");
    for (int i = 0; i < tensor->shape.count; i++) {
        const Expr *extent = tensor->shape.items[i];
        if (extent->kind != EXPR_PARAM)
            continue;
        Given *dim = &run->given[extent->param->index];
        int64_t *value = &run->arguments[extent->param->index].value.integer;
        if (dim->from && *value != shape->items[i])
            return command_error(
                run->invocation,
                "%s has the shape %s, so `%s: %s` makes %s %lld, but it is %lld from %s",
                file->text, extents_text(arena, shape), tensor->name, tensor->declaration,
                extent->param->name, (long long)shape->items[i], (long long)*value, dim->from);
        *value = shape->items[i];
        dim->from = dim->from ? dim->from
                              : string_format(arena, "%s, of shape %s", file->text,
                                              extents_text(arena, shape));
    }
    return STATUS_SUCCESS;
}

static ExitStatus check_nothing_is_missing(const Run *run) {
    Text missing = {.arena = run->invocation->arena};
    FOR_EACH (const Param *const, item, run->kernel->params) {
        const Param *param = *item;
        const Given *given = &run->given[param->index];
        if (!given->text && !given->from && param->kind <= PARAM_IN && !param->optional)
            text_printf(&missing, " %s=%s", param->name,
                        param_is_tensor(param) ? "FILE.npy" : "VALUE");
    }
    return missing.length
               ? usage_error(run->invocation, "%s also needs%s", run->kernel->name, missing.data)
               : STATUS_SUCCESS;
}

static ExitStatus read_arguments(Run *run) {
    const StringList *operands = &run->invocation->operands;
    const ParamList *params = &run->kernel->params;
    ExitStatus status = STATUS_SUCCESS;
    for (int i = 1; !status && i < operands->count; i++)
        status = read_operand(run, operands->items[i]);
    for (int i = 0; !status && i < params->count; i++)
        if (run->given[i].text)
            status = read_value(run, params->items[i]);
    for (int i = 0; !status && i < params->count; i++)
        if (run->given[i].text && param_is_tensor(params->items[i]))
            status = infer_dims(run, params->items[i]);
    return status ? status : check_nothing_is_missing(run);
}

/* A kernel that has stopped at an assertion cannot say where, but the host can work that out. */
static bool report_assertion(const Run *run, const Launch *launch) {
    enum { MOST_WORK = 1 << 28 };
    const Evaluation *evaluation =
        evaluate(launch->arena, run->kernel, &launch->plan->schedule->program, launch->arguments,
                 &(EvaluationOptions){.work_limit = MOST_WORK});
    const Assertion *assertion = &evaluation->assertion;
    if (assertion->certain)
        report_error(&run->invocation->diagnostics, assertion->location, "%s", assertion->text);
    return assertion->certain;
}

static const char *fill_and_launch(const Run *run, Launch *launch) {
    for (int i = 0; i < launch->count; i++) {
        const Given *given = &run->given[i];
        Tensor *tensor = &launch->operands[i].tensor;
        const char *error = tensor->param && given->text
                                ? tensor_from_array(launch->arena, tensor, &given->array)
                                : NULL;
        if (error)
            return string_format(launch->arena, "%s %s", given->text, error);
        if (tensor->param && tensor->param->optional && tensor->param->kind != PARAM_OUT &&
            !given->text)
            launch_leave_out(launch, tensor->param, false);
    }
    if (run->sharding.split[0].dim)
        return launch_shards(launch, run->sharding);
    const char *error = launch_upload(launch);
    return error ? error : launch_run(launch, false);
}

static ExitStatus write_results(const Run *run, const Launch *launch, const char *folder) {
    Arena *arena = launch->arena;
    VEC(OutputFile) files = {0};
    for (int i = 0; i < launch->count; i++) {
        Tensor tensor = launch->operands[i].tensor;
        if (!tensor.param || tensor.param->kind == PARAM_IN || launch->arguments[i].is_null)
            continue;
        tensor.bytes = launch->operands[i].result;
        Array array = tensor_to_array(arena, &tensor);
        Text file = {.arena = arena};
        npy_write(&file, &array);
        const char *path = string_format(arena, "%s/%s.npy", folder, tensor.param->name);
        VEC_PUSH(arena, &files,
                 (OutputFile){path, file.data, file.length, npy_is_generated, false});
    }
    ExitStatus status = write_outputs(run->invocation, files.items, files.count);
    for (int i = 0; !status && i < files.count; i++)
        printf("%s on %s wrote %s\n", run->kernel->name, launch->runnable->device->name,
               files.items[i].path);
    return status;
}

static ExitStatus launch_kernel(const Run *run, const Compiled *compiled, const char *folder) {
    Invocation *invocation = run->invocation;
    ptxloom_device_info device;
    Runnable runnable = {compiled,
                         build_launch_table(invocation->arena, compiled, &invocation->diagnostics),
                         .device = &device};
    if (!runnable.table)
        return STATUS_FAILURE;
    if (!device_open(invocation->target, false, &device))
        return command_error(invocation, "%s", ptxloom_last_error());
    Launch launch;
    const char *error = launch_prepare(&launch, invocation->arena, &runnable, run->arguments,
                                       (int64_t)device.memory_bytes);
    error = error ? error : fill_and_launch(run, &launch);
    launch_release(&launch);
    ptxloom_unload(runnable.table);
    if (error && launch.plan && strstr(error, "ASSERT") && report_assertion(run, &launch))
        return STATUS_FAILURE;
    return error ? command_error(invocation, "%s", error) : write_results(run, &launch, folder);
}

static ExitStatus run_run(Invocation *invocation) {
    Arena *arena = invocation->arena;
    const char *folder = option_value(invocation, &folder_option),
               *path = invocation->operands.items[0];
    if (!folder)
        return usage_error(invocation, "run needs -o DIR, the folder for the outputs");
    LoadedSpec loaded;
    invocation->spec_options.debug = true;
    ExitStatus status = load_spec(invocation, path, &loaded);
    if (status)
        return status;
    if (loaded.variants.count > 1) {
        Text names = {.arena = arena};
        FOR_EACH (const char *, name, loaded.spec->variants)
            text_printf(&names, "%s%s", names.length ? ", " : "", *name);
        return usage_error(invocation, "choose one of %s's variants with --variant: %s", path,
                           names.data);
    }
    const Compiled *compiled =
        compile_variant(invocation, arena, loaded.spec, loaded.variants.items[0],
                        &invocation->target, invocation->target != NULL);
    if (!compiled)
        return STATUS_FAILURE;
    int count = compiled->kernel->params.count;
    Run run = {invocation, compiled->kernel, NEW_ARRAY(arena, Given, count),
               .arguments = NEW_ARRAY(arena, Argument, argument_count(compiled->kernel))};
    status = read_splits(invocation, &run.sharding);
    status = status ? status : read_arguments(&run);
    return status ? status : launch_kernel(&run, compiled, folder);
}

const Command run_command = {
    .name = "run",
    .usage = "SPEC NAME=VALUE... -o DIR",
    .summary = "run a spec on .npy files",
    .details =
        "A tensor's value is a .npy file that holds its logical array; floats that NumPy lacks "
        "are\n"
        "float32 there, and records are uint8 with one more axis. Dims that stand alone in an\n"
        "input's shape may be left out, and an optional input that is left out is NULL. Outputs\n"
        "start as zeros, as does any other inout tensor that is not given. Each is written to\n"
        "DIR/NAME.npy. With no GPU it uses the emulator as a --target device.",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .options = (const Option *const[]){&folder_option, &split_option, SPEC_OPTIONS, NULL},
    .run = run_run,
};
