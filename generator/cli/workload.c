/* --for need not give every dim. The rest come from the spec's largest written case, with tiled
 * lengths rounded up to whole tiles where the launcher allows it, so that a bare `ptxloom explain`
 * shows the fast code. Beside sizes that are given, a pitch that is left out is the dense one. */
#include "generator/cli/workload.h"

#include "generator/host/shardability.h"
#include "generator/testing/harness/search.h"
#include "generator/testing/harness/survey.h"

#include <stdlib.h>

#define LARGEST_TENSOR ((int64_t)1 << 32)
#define LARGEST_GUESSED ((int64_t)1 << 24) /* a larger tensor of indices takes seconds to fill */
#define LARGEST_UNFILLED ((int64_t)1 << 48)

const Option data_option = {"--data", "NAME=FILE",
                            "a tensor, such as of offsets: a .npy file, or one integer for all",
                            .repeats = true};
const Option rehearse_option = {"--rehearse",
                                .help = "with no GPU, go through the timing and show no times"};

const Target *target_for_device(const Invocation *invocation, const ptxloom_device_info *device) {
    const Target *best = &targets[0];
    for (const Target *target = targets; target < targets + target_count; target++)
        if (target->ptx_version <= device->ptx_version &&
            target_runs_on(target, device->capability))
            best = target;
    return invocation->target ? invocation->target : best;
}

static ScalarType scalar_type_of(const Param *param) {
    return param->kind == PARAM_DIM ? TYPE_I64 : param->type.scalar;
}

static const TestCase *largest_case(const Kernel *kernel, const TestCases *written) {
    const TestCase *largest = NULL;
    double most = -1;
    FOR_EACH (const TestCase, test, *written) {
        double size = 1;
        FOR_EACH (const Param *const, param, kernel->params)
            if ((*param)->kind == PARAM_DIM)
                size *= (double)test->given[(*param)->index].scalar.integer + 1;
        largest = size > most ? test : largest;
        most = fmax(most, size);
    }
    return largest;
}

static void round_to_tiles(Arena *arena, const Runnable *runnable, const bool *free,
                           Argument *arguments) {
    const Kernel *kernel = runnable->compiled->kernel;
    Survey survey = survey_program(arena, kernel, &VEC_LAST(kernel->schedules).program);
    for (int round = 0; round < 2; round++) { /* one dim may have to wait for another */
        FOR_EACH (const Cut, cut, survey.cuts) {
            if (cut->length->kind != EXPR_PARAM || !free[cut->length->param->index])
                continue;
            int64_t *length = &arguments[cut->length->param->index].value.integer, before = *length;
            *length = (before + cut->tile - 1) / cut->tile * cut->tile;
            if (runnable_plan(arena, runnable, arguments) < 0)
                *length = before;
        }
    }
}

/* Lays a tensor's pitches outside its other strides, in row-major order. */
static void pack_tensor(const Param *tensor, const bool *is_pitch, Argument *dense) {
    double span = 1;
    for (int of_pitches = 0; of_pitches < 2; of_pitches++) {
        for (int i = tensor->shape.count - 1; i >= 0; i--) {
            const Expr *stride = tensor->strides.items[i];
            if (of_pitches != (stride->kind == EXPR_PARAM && is_pitch[stride->param->index]))
                continue;
            double step = (double)evaluate_constant(stride, dense).integer;
            if (of_pitches && step < span)
                dense[stride->param->index].value.integer = (int64_t)(step = span);
            double reach = step * (double)evaluate_constant(tensor->shape.items[i], dense).integer;
            span = fmin(fmax(reach, span), (double)LARGEST_UNFILLED);
        }
    }
}

/* A pitch is a free dim that stands alone as a stride, and sizes nothing. */
static bool *find_pitches(Arena *arena, const Kernel *kernel, const bool *free) {
    bool *is_pitch = NEW_ARRAY(arena, bool, kernel->params.count);
    Mentions extents = {0};
    FOR_EACH (const Param *const, tensor, kernel->params) {
        FOR_EACH (const Expr *const, extent, (*tensor)->shape)
            find_mentions(arena, *extent, &extents);
        FOR_EACH (const Expr *const, stride, (*tensor)->strides) {
            if ((*stride)->kind == EXPR_PARAM)
                is_pitch[(*stride)->param->index] = free[(*stride)->param->index];
        }
    }
    FOR_EACH (const Param *const, dim, extents.params)
        is_pitch[(*dim)->index] = false;
    return is_pitch;
}

static Argument *with_dense_pitches(Arena *arena, const Kernel *kernel, const bool *is_pitch,
                                    const Argument *wish) {
    Argument *dense = arena_copy(arena, wish, sizeof *wish * (size_t)argument_count(kernel));
    for (int i = 0; i < kernel->params.count; i++)
        dense[i].value.integer = is_pitch[i] ? 0 : dense[i].value.integer;
    FOR_EACH (const Param *const, tensor, kernel->params) {
        if (!(*tensor)->table)
            pack_tensor(*tensor, is_pitch, dense);
    }
    return dense;
}

/* A written case can lend its literals and files only to tensors of its own shapes. */
static const TestCase *lend_data(Arena *arena, const Kernel *kernel, const TestCase *source,
                                 const Argument *arguments) {
    TestValue *given = NEW_ARRAY(arena, TestValue, kernel->params.count);
    bool same_dims = true;
    for (int i = 0; source && i < kernel->params.count; i++)
        same_dims &= kernel->params.items[i]->kind != PARAM_DIM ||
                     source->given[i].scalar.integer == arguments[i].value.integer;
    for (int i = 0; source && i < kernel->params.count; i++)
        if (same_dims || source->given[i].kind == TEST_VALUE_RANDOM)
            given[i] = source->given[i];
    return arena_copy(arena, &(TestCase){.given = given}, sizeof(TestCase));
}

static bool gives_a_tensor(const Kernel *kernel, const TestCase *source) {
    for (int i = 0; source && i < kernel->params.count; i++)
        if (source->given[i].kind == TEST_VALUE_LITERAL || source->given[i].kind == TEST_VALUE_FILE)
            return true;
    return false;
}

static void choose_arguments(Arena *arena, const ImaginedLaunch *asked, Workload *workload) {
    const Runnable *runnable = &workload->runnable;
    const Kernel *kernel = runnable->compiled->kernel;
    const TestCase *source = largest_case(kernel, &workload->written);
    Argument *arguments = NEW_ARRAY(arena, Argument, argument_count(kernel));
    arguments[kernel->params.count].value.integer = runnable->device->multiprocessors;
    bool *free = NEW_ARRAY(arena, bool, kernel->params.count);
    Text lent = {.arena = arena};
    bool sized = false;
    for (int i = 0; i < kernel->params.count; i++) {
        const Param *param = kernel->params.items[i];
        ScalarType type = scalar_type_of(param);
        free[i] = param->kind == PARAM_DIM && !asked->given[i];
        sized |= param->kind == PARAM_DIM && asked->given[i];
        if (asked->given[i])
            arguments[i].value = scalar_read(type, &asked->arguments[i]);
        else if (source)
            arguments[i].value = source->given[i].scalar;
        else
            arguments[i].value = constant_convert(type, TYPE_I64, (Constant){.integer = 1});
    }
    const bool *is_pitch = find_pitches(arena, kernel, free);
    for (int i = 0; i < kernel->params.count; i++) {
        if (free[i] && !(sized && is_pitch[i]))
            text_printf(&lent, "%s%s", lent.length ? ", " : "", kernel->params.items[i]->name);
    }
    if (sized)
        arguments = with_dense_pitches(arena, kernel, is_pitch, arguments);
    if (runnable_plan(arena, runnable, arguments) < 0) {
        Argument *near =
            nearest_within(arena, runnable, arguments, free, ANY_PLAN, LARGEST_UNFILLED);
        arguments = near ? near : arguments;
    }
    if (!gives_a_tensor(kernel, source))
        round_to_tiles(arena, runnable, free, arguments);
    workload->lent = lent.data;
    workload->test = (Case){lend_data(arena, kernel, source, arguments), .arguments = arguments};
}

static ExitStatus choose_plan(Invocation *invocation, Arena *arena, ImaginedLaunch *asked,
                              Workload *workload) {
    const Runnable *runnable = &workload->runnable;
    const Kernel *kernel = runnable->compiled->kernel;
    for (int i = 0; i < kernel->params.count; i++) {
        const Param *param = kernel->params.items[i];
        asked->given[i] = !param_is_tensor(param);
        if (asked->given[i])
            scalar_write(scalar_type_of(param), workload->test.arguments[i].value,
                         &asked->arguments[i]);
    }
    if (ptxloom_choose_plan(runnable->table, runnable->device, asked->arguments, asked->given,
                            &asked->choice, asked->passed_over))
        return command_error(invocation, "%s%s%s", ptxloom_last_error(),
                             workload->lent ? "; --for left out " : "",
                             workload->lent ? workload->lent : "");
    workload->plan = &runnable->compiled->plans.items[asked->choice.plan];
    workload->passed_over = asked->passed_over;
    const EntryCosts *grids = find_grids(arena, workload->plan, workload->test.arguments);
    for (int i = 0; i < workload->plan->entries.count; i++)
        if (grids[i].blocks)
            return STATUS_SUCCESS;
    return command_error(invocation, "for %s, %s has no blocks to run",
                         case_arguments_text(arena, kernel, &workload->test), kernel->name);
}

/* What --data gives for each param, or NULL. */
static const char *read_data_options(Invocation *invocation, const Kernel *kernel,
                                     const char **given) {
    StringList items = option_list(invocation, &data_option);
    FOR_EACH (const char *, item, items) {
        Setting setting = {0};
        const Param *tensor = NULL;
        bool is_setting = split_setting(invocation->arena, *item, &setting);
        FOR_EACH (const Param *const, param, kernel->params)
            if (is_setting && param_is_tensor(*param) && !strcmp((*param)->name, setting.name))
                tensor = *param;
        if (!tensor)
            return string_format(invocation->arena, "--data takes TENSOR=FILE, not `%s`", *item);
        given[tensor->index] = setting.value;
    }
    return NULL;
}

static const char *fill_as_given(Arena *arena, Tensor *tensor, const char *text) {
    char *end;
    Constant integer = {.integer = strtoll(text, &end, 10)};
    ScalarType type = tensor->param->type.scalar;
    if (*end || tensor->param->type.record)
        return fill_from_value(arena, tensor, &(TestValue){TEST_VALUE_FILE, .path = text});
    Constant value = constant_convert(type, TYPE_I64, integer);
    if (constant_convert(TYPE_I64, type, value).integer != integer.integer)
        return string_format(arena, "an element of %s cannot be %s", tensor->param->name, text);
    for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at))
        scalar_write(type, value, tensor->bytes + at.offset);
    return NULL;
}

/* Only the tensors that steer the kernel are made, so the others may be of any size. */
static const char *make_contents(Invocation *invocation, Arena *arena, Workload *workload) {
    const Kernel *kernel = workload->runnable.compiled->kernel;
    const TestValue *written = workload->test.source->given;
    const char **given = NEW_ARRAY(arena, const char *, kernel->params.count);
    const char *error = read_data_options(invocation, kernel, given);
    Survey survey = survey_program(arena, kernel, &VEC_LAST(kernel->schedules).program);
    Text guessed = {.arena = arena};
    Launch host;
    launch_begin(&host, arena, &workload->runnable, workload->test.arguments);
    for (int i = 0; !error && i < host.count; i++) {
        const Param *param = kernel->params.items[i];
        Tensor *tensor = &host.operands[i].tensor;
        if (!param_is_tensor(param))
            continue;
        bool is_wanted =
            given[i] || (survey.steers[i] &&
                         tensor_measure(arena, param, host.arguments, LARGEST_GUESSED, tensor));
        if (!tensor_measure(arena, param, host.arguments,
                            is_wanted ? LARGEST_TENSOR : LARGEST_UNFILLED, tensor) &&
            is_wanted)
            return string_format(arena, "%s is too large to fill", param->name);
        tensor->param = is_wanted ? param : NULL;
        if (is_wanted)
            tensor_allocate(arena, tensor);
        if (is_wanted && !given[i] && written[i].kind != TEST_VALUE_LITERAL &&
            written[i].kind != TEST_VALUE_FILE)
            text_printf(&guessed, "%s%s", guessed.length ? ", " : "", param->name);
    }
    error = error ? error : fill_tensors(&host, &workload->test, 0);
    for (int i = 0; !error && i < host.count; i++) {
        Tensor *tensor = &host.operands[i].tensor;
        error = given[i] ? fill_as_given(arena, tensor, given[i]) : NULL;
        host.arguments[i].bytes = tensor->bytes;
        host.arguments[i].size = tensor->size;
    }
    workload->arguments = host.arguments;
    workload->guessed = guessed.data;
    return error;
}

static ExitStatus make_workload(Invocation *invocation, Arena *arena, Workload *workload) {
    const Compiled *compiled =
        compile_variant(invocation, arena, workload->spec, workload->variant, &workload->target, 1);
    if (!compiled || !spec_tests(arena, workload->spec, workload->variant, &workload->written,
                                 &invocation->diagnostics))
        return STATUS_FAILURE;
    ImaginedLaunch asked;
    ExitStatus status = imagine_launch(invocation, compiled, workload->target, &asked);
    if (status)
        return status;
    workload->runnable.compiled = compiled;
    workload->runnable.table = asked.table;
    choose_arguments(arena, &asked, workload);
    status = choose_plan(invocation, arena, &asked, workload);
    if (status)
        return status;
    const char *error = make_contents(invocation, arena, workload);
    if (error)
        return command_error(invocation, "%s", error);
    workload->work = count_work(arena, compiled->kernel, written_program(workload->plan->schedule),
                                workload->arguments);
    return STATUS_SUCCESS;
}

ExitStatus study_variants(Invocation *invocation, const Target *target,
                          const ptxloom_device_info *device, Study *study, void *context) {
    LoadedSpec loaded;
    ExitStatus status = load_spec(invocation, invocation->operands.items[0], &loaded);
    for (int i = 0; !status && i < loaded.variants.count; i++) {
        Arena arena = {0};
        Workload workload = {loaded.spec, loaded.variants.items[i], target,
                             .runnable.device = device};
        status = make_workload(invocation, &arena, &workload);
        flush_diagnostics(invocation);
        if (!status) {
            status = study(invocation, &arena, &workload, context);
            ptxloom_unload(workload.runnable.table);
        }
        arena_release(&arena);
    }
    return status;
}

/* Memory on the device alone, which the emulator takes only as it is touched. */
static const char *allocate_unfilled(Arena *arena, const Runnable *runnable,
                                     const Argument *arguments, Launch *launch) {
    const ParamList *params = &runnable->compiled->kernel->params;
    launch_begin(launch, arena, runnable, arguments);
    launch->plan = &runnable->compiled->plans.items[runnable_plan(arena, runnable, arguments)];
    for (int i = 0; i < params->count; i++) {
        const Param *param = params->items[i];
        Operand *operand = &launch->operands[i];
        void *memory = NULL;
        if (!param_is_tensor(param))
            continue;
        if (!tensor_measure(arena, param, arguments, LARGEST_UNFILLED, &operand->tensor))
            return string_format(arena, "%s is too large for any device", param->name);
        if (ptxloom_malloc(&memory, (size_t)operand->tensor.size))
            return string_copy(arena, ptxloom_last_error());
        operand->allocation = memory;
        tensor_measure(arena, param->packed ? param->packed : param, arguments, LARGEST_UNFILLED,
                       &operand->stored);
        if (param->table && launch_upload_table(launch, operand, memory))
            return string_copy(arena, ptxloom_last_error());
        launch->packed[i].pointer = param->table ? operand->table : memory;
        if (arguments[i].bytes &&
            ptxloom_upload(NULL, memory, arguments[i].bytes, (size_t)arguments[i].size))
            return string_copy(arena, ptxloom_last_error());
    }
    return NULL;
}

const char *upload_workload(Arena *arena, const Workload *workload, const Runnable *runnable,
                            bool random, Launch *launch) {
    if (!random)
        return allocate_unfilled(arena, runnable, workload->arguments, launch);
    const char *error =
        launch_prepare(launch, arena, runnable, workload->test.arguments, LARGEST_TENSOR);
    error = error ? error : fill_tensors(launch, &workload->test, 0);
    for (int i = 0; !error && i < launch->count; i++)
        if (workload->arguments[i].bytes)
            memcpy(launch->operands[i].tensor.bytes, workload->arguments[i].bytes,
                   (size_t)workload->arguments[i].size);
    return error ? error : launch_upload(launch);
}

Forecast forecast_workload(Arena *arena, const Workload *workload, const Plan *plan,
                           const Kernel *kernel) {
    return forecast_plan(arena, machine_for(workload->target->capability), kernel, plan,
                         workload->arguments);
}

/* The number that stands before some words, in what ptxas says of one entry. */
static int number_before(const char *log, const char *words) {
    const char *end = log ? strstr(log, words) : NULL;
    int number = 0;
    for (int scale = 1; end && end > log && end[-1] >= '0' && end[-1] <= '9'; scale *= 10)
        number += scale * (*--end - '0');
    return number;
}

Resources *find_resources(Invocation *invocation, Arena *arena, const Plan *plan,
                          const Target *target) {
    Resources *resources = NEW_ARRAY(arena, Resources, plan->entries.count);
    const char *log = assembler_log(invocation, module_text(arena, &plan, 1), target);
    for (int i = 0; log && i < plan->entries.count; i++) {
        const char *part = strstr(log, string_format(arena, "'%s'", plan->entries.items[i].name));
        resources[i] = (Resources){number_before(part, " registers"),
                                   number_before(part, " bytes spill stores"),
                                   number_before(part, " bytes spill loads")};
    }
    return resources;
}

const char *quantity_text(Arena *arena, double value, const char *unit) {
    static const char *const prefixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P"};
    int prefix = 3;
    for (; value >= 999.5 && prefix < COUNT_OF(prefixes) - 1; prefix++)
        value /= 1000;
    for (; value > 0 && value < 0.9995 && prefix > 0 && *unit; prefix--)
        value *= 1000;
    return string_format(arena, "%.3g%s%s%s", value, *unit || prefix != 3 ? " " : "",
                         prefixes[prefix], unit);
}

const char *tiles_text(Arena *arena, const Schedule *schedule) {
    Text text = {.arena = arena};
    FOR_EACH (const TileSize, tile, schedule->tiles)
        text_printf(&text, "%s%s: %lld", text.length ? ", " : "", tile->name,
                    (long long)tile->size);
    return text_string(&text);
}

void open_workload_json(Text *json, const Workload *workload) {
    const Kernel *kernel = workload->runnable.compiled->kernel;
    text_printf(json, "%s\n  {\"kernel\": \"%s\", \"target\": \"%s\", \"dims\": {",
                json->length ? "," : "", kernel->name, workload->target->name);
    const char *comma = "";
    FOR_EACH (const Param *const, param, kernel->params) {
        if ((*param)->kind != PARAM_DIM)
            continue;
        text_printf(json, "%s\"%s\": %lld", comma, (*param)->name,
                    (long long)workload->test.arguments[(*param)->index].value.integer);
        comma = ", ";
    }
    text_printf(json, "}, \"operations\": %.0f, \"bytes\": %.0f", work_operations(&workload->work),
                workload->work.bytes);
}
