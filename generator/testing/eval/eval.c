/* Statements, blocks and passes.
 *
 * A condition that rounding could turn either way is not guessed at. Both branches run, and what
 * they assign or store joins what was there instead of replacing it. */
#include "generator/testing/eval/machine.h"

#include "generator/frontend/spec.h"

/* In one tensor that is written, counting a record's bytes. Each takes some 80 bytes. */
#define MOST_CELLS 0x1p24

_Noreturn void machine_stop(Machine *machine, EvaluationStatus status, Location location) {
    machine->evaluation->status = status;
    machine->evaluation->location = location;
    longjmp(machine->stop, 1);
}

void machine_spend(Machine *machine, int64_t work, Location location) {
    machine->evaluation->work += work;
    if (machine->options.work_limit && machine->evaluation->work > machine->options.work_limit)
        machine_stop(machine, EVALUATION_TOO_LARGE, location);
}

/* ---- Statements ---- */

/* What a statement needs each time that it runs. */
typedef struct Step {
    Node *value, *condition;
    Tile *local;
    Address address;
    Shape shape;
    Cursor *cursor;
} Step;

static Step *step_of(Machine *machine, const Statement *statement) {
    bool fresh;
    Step *step = machine_part(machine, statement, sizeof *step, &fresh);
    if (!fresh)
        return step;
    step->value = statement->value ? node_of(machine, statement->value) : NULL;
    step->condition = statement->condition ? node_of(machine, statement->condition) : NULL;
    step->local = statement->local ? local_of(machine, statement->local) : NULL;
    step->cursor = statement->axis ? cursor_of(machine, statement->axis) : NULL;
    step->shape = shape_of(machine, &statement->varies);
    if (statement->access)
        address_prepare(machine, &step->address, statement->access);
    step->address.updates = store_is_update(machine->arena, statement);
    return step;
}

static void assign(Machine *machine, const Statement *statement, Tile *local, const Tile *value,
                   const Tile *condition) {
    tile_resize(machine, local, statement->location);
    bool doubtful = machine->doubts && !statement->declares;
    Origin origin = value->origin;
    if (condition || doubtful) {
        origin.computed = origin.computed || local->origin.computed;
        origin.overflows = origin.overflows || local->origin.overflows;
        origin.drift = fmax(origin.drift, local->origin.drift);
        origin.waived = fmax(origin.waived, local->origin.waived);
        origin.narrowing = narrowing_either(origin.narrowing, local->origin.narrowing);
    }
    local->origin = origin;
    Number yes = integer_exact(1);
    Walk walk;
    walk_start(&walk, &local->shape, &local->shape, &value->shape,
               condition ? &condition->shape : NULL);
    for (; walk.length; walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            Number *item = &local->items[walk.at[0] + i * walk.step[0]];
            const Number *next = &value->items[walk.at[1] + i * walk.step[1]];
            const Number *holds =
                condition ? &condition->items[walk.at[2] + i * walk.step[2]] : &yes;
            if (holds->low.integer && !doubtful)
                *item = *next;
            else if (holds->high.integer)
                *item = holds->value.integer ? number_either(statement->local->type, next, item)
                                             : number_either(statement->local->type, item, next);
        }
    }
}

static void run_statements(Machine *machine, const StatementList *statements);

static void run_branch(Machine *machine, const Statement *statement, Number condition) {
    bool doubtful = !integer_is_exact(&condition), taken = condition.value.integer;
    machine->doubts += doubtful;
    if (doubtful)
        run_statements(machine, taken ? &statement->otherwise : &statement->body);
    run_statements(machine, taken ? &statement->body : &statement->otherwise);
    machine->doubts -= doubtful;
}

/* Once a `while` may have been false, each later iteration may or may not be run. */
static void run_loop(Machine *machine, const Statement *statement, const Step *step) {
    enum { MOST_UNLIKELY_ITERATIONS = 4096 };
    int doubts = machine->doubts, unlikely = 0;
    for (bool more = cursor_start(machine, step->cursor); more;
         more = cursor_next(machine, step->cursor)) {
        machine->changed = ++machine->clock;
        Number goes =
            step->condition ? node_value(machine, step->condition)->items[0] : integer_exact(1);
        if (!goes.high.integer)
            break;
        machine->doubts = goes.low.integer ? machine->doubts : doubts + 1;
        unlikely += !goes.value.integer || unlikely;
        if (unlikely > MOST_UNLIKELY_ITERATIONS)
            machine_stop(machine, EVALUATION_UNDECIDED, statement->condition->location);
        run_statements(machine, &statement->body);
    }
    machine->doubts = doubts;
}

static const char *failure_text(Machine *machine, const Statement *statement, const Shape *shape,
                                int64_t position) {
    Text text = {.arena = machine->arena};
    text_printf(&text, "the assertion `%s` is false", statement->values.items[0].label);
    FOR_EACH (const Labelled, axis, statement->position) {
        const Tile *values = node_value(machine, node_of(machine, axis->expr));
        text_printf(&text, "%s %s = %lld", axis == statement->position.items ? " at" : ",",
                    axis->label, (long long)tile_item(values, shape, position)->value.integer);
    }
    return text_string(&text);
}

static void check_assertion(Machine *machine, const Statement *statement, const Shape *shape,
                            const Tile *condition) {
    const Tile *claims = node_value(machine, node_of(machine, statement->values.items[0].expr));
    Assertion *first = &machine->evaluation->assertion;
    Number yes = integer_exact(1);
    int64_t count = shape_count(machine, shape, statement->location);
    for (int64_t i = 0; i < count && !first->certain; i++) {
        const Number *claim = tile_item(claims, shape, i);
        const Number *tested = condition ? tile_item(condition, shape, i) : &yes;
        bool certain = !claim->high.integer && tested->low.integer && !machine->doubts;
        if (!claim->low.integer && tested->high.integer && (certain || !first->text))
            *first = (Assertion){statement->location, failure_text(machine, statement, shape, i),
                                 certain};
    }
}

static void run_statement(Machine *machine, const Statement *statement) {
    Step *step = step_of(machine, statement);
    machine->changed = ++machine->clock;
    machine->now.statement++;
    bool is_loop = statement->kind == STATEMENT_FOR;
    const Tile *condition =
        step->condition && !is_loop ? node_value(machine, step->condition) : NULL;
    if (is_loop) {
        run_loop(machine, statement, step);
    } else if (statement->kind == STATEMENT_ASSERT) {
        check_assertion(machine, statement, &step->shape, condition);
    } else if (statement->kind == STATEMENT_IF && condition) {
        run_branch(machine, statement, condition->items[0]);
    } else if (statement->kind == STATEMENT_ASSIGN) {
        assign(machine, statement, step->local, node_value(machine, step->value), condition);
    } else if (statement->access) {
        if (step->local) {
            tile_resize(machine, step->local, statement->location);
            step->local->origin.computed = true;
        }
        store_tile(machine, statement, &step->address, &step->shape,
                   node_value(machine, step->value), condition, step->local);
    }
}

static void run_statements(Machine *machine, const StatementList *statements) {
    FOR_EACH (const Statement *const, statement, *statements)
        run_statement(machine, *statement);
}

/* ---- Passes ---- */

/* Runs the blocks for every step of the grid's first `rank` axes. */
static void run_grid(Machine *machine, const Pass *pass, int rank) {
    if (!rank) {
        machine->now.block++;
        run_statements(machine, &pass->body);
        return;
    }
    Cursor *cursor = cursor_of(machine, pass->grid.items[rank - 1]);
    for (bool more = cursor_start(machine, cursor); more; more = cursor_next(machine, cursor))
        run_grid(machine, pass, rank - 1);
}

static void run_pass(Machine *machine, const Pass *pass) {
    machine->now.pass_start = machine->now.block + 1;
    FOR_EACH (const Axis *const, axis, pass->axes)
        cursor_start(machine, cursor_of(machine, *axis));
    run_grid(machine, pass, pass->grid.count);
}

/* ---- Tensors ---- */

static int64_t integer_value(Machine *machine, const Expr *expr) {
    return node_value(machine, node_of(machine, expr))->items->value.integer;
}

static void count_loads_from(Machine *machine, const Param *tensor, double span) {
    bool fresh;
    View *view = machine_part(machine, tensor, sizeof *view, &fresh);
    view->reach = NEW(machine->arena, Reach);
    view->reached = NEW_ARRAY(machine->arena, bool, (int64_t)span / tensor->type.bytes + 1);
    *view->reach = (Reach){tensor, .elements = 1};
    for (int i = 0; i < tensor->shape.count; i++)
        view->reach->elements *= view->stride_bytes[i] ? view->extents[i] : 1;
    VEC_PUSH(machine->arena, &machine->evaluation->reaches, view->reach);
}

/* Gives the bytes that the tensor spans, near enough to hold against a limit. */
static double make_view(Machine *machine, const Param *tensor, Memory *memory) {
    bool fresh, empty = false;
    View *view = machine_part(machine, tensor, sizeof *view, &fresh);
    *view = (View){memory, NEW_ARRAY(machine->arena, int64_t, tensor->shape.count),
                   NEW_ARRAY(machine->arena, int64_t, tensor->shape.count), .reach = NULL};
    double span = (double)tensor->type.bytes;
    for (int i = 0; i < tensor->shape.count; i++) {
        int64_t extent = integer_value(machine, tensor->shape.items[i]);
        uint64_t stride = (uint64_t)integer_value(machine, tensor->strides.items[i]);
        if (tensor->optional && machine->arguments[tensor->index].is_null)
            extent = 0;
        view->extents[i] = extent > 0 ? extent : 0;
        view->stride_bytes[i] = (int64_t)(stride * (uint64_t)tensor->type.bytes);
        span += ((double)extent - 1) * (double)stride * (double)tensor->type.bytes;
        empty = empty || extent <= 0;
    }
    return empty ? 0 : span;
}

static void make_memories(Machine *machine, const Kernel *kernel, const Program *program) {
    int count = kernel->params.count;
    Memory *memories = NEW_ARRAY(machine->arena, Memory, count + program->scratch.count);
    machine->evaluation->memories = memories;
    for (int i = 0; i < count + program->scratch.count; i++) {
        const Param *param =
            i < count ? kernel->params.items[i] : program->scratch.items[i - count];
        if (!param_is_tensor(param))
            continue;
        memories[i] = (Memory){machine->arena, machine->races, i,
                               .bytes = i < count ? machine->arguments[i].bytes : NULL};
        double span = make_view(machine, param, &memories[i]);
        if (param->kind != PARAM_IN &&
            span > MOST_CELLS * (double)(param->type.record ? 1 : param->type.bytes))
            machine_stop(machine, EVALUATION_TOO_LARGE, param->location);
        if (param->kind != PARAM_IN)
            memory_make_writable(
                &memories[i], i < count ? machine->arguments[i].size : (int64_t)span, param->type);
        if (machine->options.counts_loads && span > 0)
            count_loads_from(machine, param, span);
    }
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            if (memories[j].cells && memories[j].bytes && memories[j].bytes == memories[i].bytes)
                memories[i] = memories[j];
}

static void make_shared_memories(Machine *machine, const Pass *pass, int first_id) {
    FOR_EACH (const Param *const, tensor, pass->shared) {
        Memory *memory = NEW(machine->arena, Memory);
        *memory = (Memory){machine->arena, machine->races, first_id + (*tensor)->index,
                           .per_block = true};
        memory_make_writable(memory, (int64_t)make_view(machine, *tensor, memory), (*tensor)->type);
    }
}

static void run_program(Machine *machine, const Kernel *kernel, const Program *program) {
    if (setjmp(machine->stop))
        return;
    make_memories(machine, kernel, program);
    FOR_EACH (const Pass *const, pass, program->passes) {
        make_shared_memories(machine, *pass, kernel->params.count + program->scratch.count);
        run_pass(machine, *pass);
    }
}

/* A store whose subscript comes from a race may reach more elements, which takes a third round. */
static Evaluation *evaluate_races(Arena *arena, const Kernel *kernel, const Program *program,
                                  const Argument *arguments, const EvaluationOptions *options,
                                  Map *contended) {
    Races *races = NEW(arena, Races);
    races->contended = contended;
    races->writers.arena = arena;
    for (int round = 0;; round++) {
        Evaluation *evaluation = NEW(arena, Evaluation);
        Machine machine = {arena,         arguments, *options, evaluation, .parts.arena = arena,
                           .races = races};
        size_t known = races->writers.count;
        races->repeating = round > 0;
        run_program(&machine, kernel, program);
        evaluation->cancellation = worst_cancellation(&machine);
        if (evaluation->status == EVALUATION_UNDECIDED && !evaluation->race.element &&
            machine.racing_block == machine.now.block)
            evaluation->race = machine.racing_load;
        bool again = round == 0 ? races->found : round == 1 && races->writers.count > known;
        if (!again || evaluation->status == EVALUATION_TOO_LARGE)
            return evaluation;
    }
}

static bool has_atomic_result(const StatementList *statements) {
    FOR_EACH (const Statement *const, item, *statements) {
        const Statement *statement = *item;
        if ((statement->kind == STATEMENT_ATOMIC && statement->local) ||
            has_atomic_result(&statement->body) || has_atomic_result(&statement->otherwise))
            return true;
    }
    return false;
}

const Evaluation *evaluate(Arena *arena, const Kernel *kernel, const Program *program,
                           const Argument *arguments, const EvaluationOptions *options) {
    enum { MOST_ROUNDS = 6 };
    bool looks = false;
    FOR_EACH (const Pass *const, pass, program->passes)
        looks = looks || has_atomic_result(&(*pass)->body);
    Map *contended = arena_copy(arena, &(Map){.arena = arena}, sizeof(Map));
    for (int round = 0;; round++) {
        size_t known = contended->count;
        Evaluation *evaluation =
            evaluate_races(arena, kernel, program, arguments, options, looks ? contended : NULL);
        if (contended->count == known || evaluation->status == EVALUATION_TOO_LARGE)
            return evaluation;
        if (round == MOST_ROUNDS) {
            evaluation->status = EVALUATION_TOO_LARGE;
            evaluation->location = kernel->location;
            return evaluation;
        }
    }
}

/* Nothing in such an expression can stop the machine. */
Constant evaluate_constant(const Expr *expr, const Argument *arguments) {
    if (expr->kind == EXPR_CONSTANT || expr->kind == EXPR_PARAM)
        return expr->kind == EXPR_PARAM ? arguments[expr->param->index].value : expr->constant;
    Arena arena = {0};
    Evaluation evaluation = {0};
    Machine machine = {&arena, arguments, .evaluation = &evaluation, .parts.arena = &arena};
    Constant value = node_value(&machine, node_of(&machine, expr))->items->value;
    arena_release(&arena);
    return value;
}
