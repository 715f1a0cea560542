/* Softmaxes and their relatives: a dot's scores, scaled, whose maximum has several users. The
 * compiler moves scales across such a maximum, and must do so for all of its users or for none. */
#include "tests/random/writer.h"

static const char *scaled(Writer *writer, const char *scores) {
    static const char *const forms[] = {"%s",
                                        "%s",
                                        "(alpha * %s)",
                                        "(%s * 0.25)",
                                        "(%s * alpha / 0.7)",
                                        "(-alpha * %s)",
                                        "(%s * -2)",
                                        "(alpha * 1.442695 * %s)",
                                        "(%s / 3 * f32(beta))",
                                        "(-%s)",
                                        "(%s * 0.125 + 1)"};
    return FORMAT(writer, PICK(writer, forms), scores);
}

/* Leaves out some scores, mostly those past the diagonal or outside a window. */
static const char *masked(Writer *writer, const Scope *scope, const char *row, const char *column,
                          const char *scores) {
    static const char *const causal[] = {"(%s <= %s)",     "(%s < %s + 1)",     "(not %s > %s)",
                                         "(%s - %s <= 0)", "(-%s >= -%s)",      "(%s < %s + PAD)",
                                         "(%s + 9 > %s)",  "(%s / 8 <= %s / 8)"};
    static const char *const masks[] = {"where(%s, %s, -inf)", "where(%s, %s, -9)",
                                        "where(not %s, -inf, %s)", "(where(%s, 0, -inf) + %s)",
                                        "where(%s, %s, -1e30)"};
    int kind = tape_choose(writer->tape, 8);
    if (kind < 4)
        return scores;
    const char *kept =
        kind == 7 ? condition(writer, *scope) : FORMAT(writer, PICK(writer, causal), column, row);
    if (kind == 6)
        kept = FORMAT(writer, "(%s and %s - %s < 20)", kept, row, column);
    return FORMAT(writer, PICK(writer, masks), kept, scores);
}

/* ---- Over one tile ---- */

/* Scores along a row axis and a column axis, and their maximum along the columns. */
typedef struct Scores {
    Scope scope;
    int row, column;
    const char *raw, *text, *most;
} Scores;

static const char *maybe_declared(Writer *writer, Scope *scope, AxisSet axes, const char *text) {
    if (scope->local_count == MOST_LOCALS || tape_chance(writer->tape, 2))
        return text;
    return declare_as(writer, scope, axes, (Term){text, TYPE_F32})->text;
}

static void choose_temperature(Writer *writer, Scores *scores) {
    Scope *scope = &scores->scope;
    scores->text = scaled(writer, scores->raw);
    scores->most = FORMAT(writer, "max[%s](%s)", scope->axes[scores->column].name, scores->text);
    scores->most = maybe_declared(writer, scope, 1U << scores->row, scores->most);
}

/* Spells a form in which S stands for the scores, T for their maximum and C for the column axis. */
static const char *fill_in(Writer *writer, const Scores *scores, const char *form) {
    Text text = {.arena = writer->arena};
    for (; *form; form++) {
        if (*form == 'S' || *form == 'T')
            text_append(&text, *form == 'S' ? scores->text : scores->most);
        else if (*form == 'C')
            text_append(&text, scores->scope.axes[scores->column].name);
        else
            text_append_bytes(&text, form, 1);
    }
    return text_string(&text);
}

/* The exponentials are what the compiler moves a scale for. */
static void store_user(Writer *writer, const Scores *scores, bool exponential) {
    static const struct {
        const char *form;
        ScalarType type;
        bool by_column;
    } users[] = {{"exp(S - T)", TYPE_F32, true},
                 {"exp2(S - T)", TYPE_F32, true},
                 {"(exp(S - T) / sum[C](exp(S - T)))", TYPE_F32, true},
                 {"sum[C](exp(S - T))", TYPE_F32, false},
                 {"(T + log(sum[C](exp(-T + S))))", TYPE_F32, false},
                 {"(S - T)", TYPE_F32, true},
                 {"(S == T)", TYPE_BOOL, true},
                 {"(T + 0)", TYPE_F32, false},
                 {"sum[C](S >= T)", TYPE_I32, false},
                 {"min[C](where(S == T, C, 1000))", TYPE_I64, false},
                 {"max[C](where(S < T, S, -8))", TYPE_F32, false},
                 {"(T - min[C](S))", TYPE_F32, false}};
    enum { EXPONENTIALS = 5 };
    int kind = tape_choose(writer->tape, exponential ? EXPONENTIALS : COUNT_OF(users));
    Scope scope = scores->scope;
    scope.tiles = 1U << scores->row | (AxisSet)users[kind].by_column << scores->column;
    store_value(writer, scope, (Term){fill_in(writer, scores, users[kind].form), users[kind].type});
}

/* As a router does: the best column is stored, counted, or the subscript of a load. */
static void use_best(Writer *writer, const Scores *scores) {
    static const char *const forms[] = {"argmax[C](S)", "argmax[C](S)", "argmin[C](S)",
                                        "argmax[C](exp(S - T))", "i64(T * 4)"};
    const char *best = fill_in(writer, scores, PICK(writer, forms));
    Scope scope = scores->scope;
    scope.tiles = 1U << scores->row;
    int kind = tape_choose(writer->tape, 3);
    if (kind == 0) {
        store_value(writer, scope, (Term){best, TYPE_I64});
        return;
    }
    RandomTensor *tensor =
        kind == 1 ? new_input(writer, TYPE_F32) : add_tensor(writer, "inout", TYPE_I32);
    tensor->extents[tensor->rank++] = scope.axes[scores->column].extent;
    const char *element = FORMAT(writer, "%s[%s]", tensor->name, best);
    if (kind == 1)
        store_value(writer, scope, (Term){element, TYPE_F32});
    else
        write_line(writer, &scope, FORMAT(writer, "- atomic %s += 1", element));
}

void write_softmax(Writer *writer, Scope *outer) {
    Scores scores = {*outer, .row = -1};
    Scope *scope = &scores.scope;
    for (int i = 0; i < scope->axis_count; i++) {
        if (scope->tiles >> i & 1)
            *(scores.row < 0 ? &scores.row : &scores.column) = i;
    }
    scope->depth = 1;
    const char *text = term_as(writer, product(writer, *scope, -1), TYPE_F32);
    text = tape_chance(writer->tape, 2) ? scaled(writer, text) : text;
    if (tape_chance(writer->tape, 2))
        text = masked(writer, scope, scope->axes[scores.row].name, scope->axes[scores.column].name,
                      text);
    scores.raw = declare_as(writer, scope, scope->tiles, (Term){text, TYPE_F32})->text;
    for (int temperatures = 1 + tape_chance(writer->tape, 2); temperatures; temperatures--) {
        choose_temperature(writer, &scores);
        store_user(writer, &scores, !tape_chance(writer->tape, 8));
        for (int users = tape_choose(writer->tape, 3); users; users--) {
            if (tape_chance(writer->tape, 2))
                use_best(writer, &scores);
            else
                store_user(writer, &scores, false);
        }
    }
}

/* ---- Online, as in attention. Axis 0 is the rows, 1 the head's width and 2 the loop's. ---- */

enum { ROWS = 1, ROWS_BY_WIDTH = 3, ROWS_BY_KEYS = 5, WIDTH_BY_KEYS = 6 };

/* What the loop carries besides its accumulator. Each may be NULL. */
typedef struct Running {
    const RandomLocal *peak, *total, *best;
} Running;

static const char *declare_real(Writer *writer, Scope *scope, AxisSet axes, const char *text) {
    return declare_as(writer, scope, axes, (Term){text, TYPE_F32})->text;
}

/* Makes the weights the last local, and gives what the sums so far are then multiplied by. */
static const char *weigh(Writer *writer, Scope *scope, Term score, Running running) {
    static const char *const rates[] = {"", "", "alpha * ", "0.18 * ", "alpha * 1.442695 * "};
    const char *key = scope->axes[2].name, *fade = "", *rate = PICK(writer, rates);
    const char *text = scaled(writer, term_as(writer, score, TYPE_F32));
    text = declare_real(writer, scope, ROWS_BY_KEYS,
                        masked(writer, scope, scope->axes[0].name, key, text));
    const char *most = tape_chance(writer->tape, 2)
                           ? FORMAT(writer, "%smax[%s](%s)", rate, key, text)
                           : FORMAT(writer, "max[%s](%s%s)", key, rate, text);
    const char *exponential = tape_chance(writer->tape, 2) ? "exp2" : "exp";
    if (running.best)
        write_line(writer, scope,
                   FORMAT(writer, "- %s = argmax[%s](%s%s) if %s > %s", running.best->text, key,
                          rate, text, most, running.peak->text));
    if (running.peak) {
        const char *peak = running.peak->text;
        most = declare_real(writer, scope, ROWS, FORMAT(writer, "max(%s, %s)", peak, most));
        fade = declare_real(writer, scope, ROWS,
                            FORMAT(writer, "%s(%s - %s)", exponential, peak, most));
        fade = FORMAT(writer, " * %s", fade);
        write_line(writer, scope, FORMAT(writer, "- %s = %s", peak, most));
    }
    text = running.peak || !tape_chance(writer->tape, 2)
               ? FORMAT(writer, "%s(%s%s - %s)", exponential, rate, text, most)
               : FORMAT(writer, "tanh(%s)", text);
    declare_real(writer, scope, ROWS_BY_KEYS, text);
    return fade;
}

/* A sum over one axis, of something times a plain load along the width and the keys. */
static Term times_load(Writer *writer, Scope scope, int axis, Term factor) {
    scope.tiles = WIDTH_BY_KEYS;
    const char *load = any_operand(writer, scope, WIDTH_BY_KEYS, factor.type).text;
    return (Term){FORMAT(writer, "sum[%s](%s)", scope.axes[axis].name,
                         spell_product(writer, factor.text, load, factor.type)),
                  TYPE_F32};
}

static Running start_running(Writer *writer, Scope *scope) {
    Running running = {0};
    const char *lowest = tape_chance(writer->tape, 2) ? "-inf" : "-1e30";
    if (tape_choose(writer->tape, 3))
        running.peak = declare_as(writer, scope, ROWS, (Term){lowest, TYPE_F32});
    if (tape_chance(writer->tape, 2))
        running.total = declare_as(writer, scope, ROWS, (Term){"0.0", TYPE_F32});
    if (running.peak && tape_chance(writer->tape, 6))
        running.best = declare_as(writer, scope, ROWS, (Term){"-1", TYPE_I64});
    return running;
}

/* The scores do not vary along the width, so another summed axis may take its place. */
static Term other_scores(Writer *writer, const Scope *outer, Scope scope) {
    if (tape_chance(writer->tape, 2))
        return product(writer, scope, 1);
    scope.axes[1] = scope.axes[2];
    scope.axis_count = 2;
    scope.is_off_grid = true;
    scope.tiles = 3;
    scope.local_count = 0;
    scope.volume = (int64_t)scope.axes[0].tile * scope.axes[1].tile;
    scope.iterations = outer->iterations;
    return product(writer, scope, -1);
}

void write_online_softmax(Writer *writer, Scope *scope) {
    const RandomLocal *sums = declare_as(writer, scope, ROWS_BY_WIDTH, (Term){"0.0", TYPE_F32});
    Running running = start_running(writer, scope);
    Scope inner = *scope;
    write_loop_head(writer, &inner, true);
    maybe_skip_iterations(writer, &inner);
    inner.depth = 1;
    /* Only the plainest operands let one dot overlap the other. */
    ScalarType type = tape_chance(writer->tape, 2) ? TYPE_BF16 : TYPE_F16;
    bool plain = tape_chance(writer->tape, 2);
    inner.tiles = plain ? ROWS_BY_WIDTH : ROWS_BY_KEYS;
    Term score = plain ? times_load(writer, inner, 1, load_along(writer, inner, inner.tiles, type))
                       : other_scores(writer, scope, inner);
    inner.tiles = ROWS_BY_KEYS;
    const char *fade = weigh(writer, &inner, score, running), *key = inner.axes[2].name;
    const char *weights = inner.locals[inner.local_count - 1]->text;
    const char *total = running.total
                            ? FORMAT(writer, "- %s = %s%s + sum[%s](%s)", running.total->text,
                                     running.total->text, fade, key, weights)
                            : NULL;
    bool total_first = tape_chance(writer->tape, 2);
    if (total && total_first)
        write_line(writer, &inner, total);
    inner.tiles = ROWS_BY_WIDTH;
    Term sum = plain ? times_load(writer, inner, 2,
                                  (Term){term_as(writer, (Term){weights, TYPE_F32}, type), type})
                     : product(writer, inner, 2);
    if (!strstr(sum.text, weights) || tape_chance(writer->tape, 4))
        fade = FORMAT(writer, "%s * min[%s](%s)", fade, key, weights);
    if (tape_chance(writer->tape, 2)) {
        write_line(writer, &inner, FORMAT(writer, "- %s *= 1%s", sums->text, fade));
        write_addition(writer, &inner, sums, sum);
    } else {
        write_line(writer, &inner,
                   FORMAT(writer, "- %s = %s%s + %s", sums->text, sums->text, fade,
                          term_as(writer, sum, TYPE_F32)));
    }
    if (total && !total_first)
        write_line(writer, &inner, total);
}
