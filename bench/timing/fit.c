/* fit_timing FOLDER [--fit | --list]
 *
 * Tests the timing model against the measured times in FOLDER, on the samples that no fit has seen,
 * and fails if it misses a goal, or is worse than before at one that it has never met. With --fit
 * it first fits each machine's Behaviour to the other samples, and prints it for the table in
 * generator/timing/machine.c. --list prints every sample.
 *
 * The fit is Levenberg and Marquardt's, on the logarithms of the constants and of the times.
 * Outliers are weighted down, and each constant is drawn toward a first guess, since the times
 * leave some of them nearly free. A source's times may hold a fixed overhead from the program that
 * took them, so each but the GEMMs has one more unknown, which is no part of the model. */
#include "bench/timing/known.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONSTANTS = sizeof(Behaviour) / sizeof(double), UNKNOWNS = CONSTANTS + SOURCE_COUNT };
/* A stream's bandwidth is well known, and must not soak up the errors of other kernels. */
enum { DRAM_SHARE = offsetof(Behaviour, dram_share) / sizeof(double) };
enum { FIRST_NORM = offsetof(Behaviour, warp_overlap) / sizeof(double) };
enum { ROUNDS = 10, SMALLEST_KNOWN_SIZE = 2048, SKIPPED = 77 };

static const struct {
    int capability;
    Behaviour behaviour;
} guesses[] = {
    {80, {2.5, 0.85, 0.85, 3600, 0.6, 40,  600, 700, 25,  0.97,
          1,   0.9,  0.15, 0.7,  0.4, 0.6, 8,   12,  1.2, 5}},
    {89, {1.2, 0.82, 0.97, 2000, 0.8, 42,  950, 500, 25,  0.97,
          1,   0.37, 0.15, 0.7,  0.6, 0.6, 6,   12,  1.2, 5}},
    {90, {2.3,  0.9,  0.94, 4200, 0.5, 64,  1000, 500, 25,  0.58,
          0.95, 0.68, 0.15, 1.5,  0.4, 0.6, 5,    16,  1.6, 5}},
    {100, {2,    0.88, 0.92, 9000, 0.5, 110, 1500, 400, 25,  0.25,
           0.95, 0.53, 0.15, 1,    0.4, 0.6, 6,    16,  1.2, 4}},
};

/* No share of a peak may pass 1. Nor may a p-norm's p fall below it. */
static const Behaviour ceilings = {20, 0.97, 1, 2e4, 1, 128, 3000, 1e4, 300, 1,
                                   1,  2,    2, 4,   4, 1,   16,   32,  4,   32};

static const double outlier = 0.07, guess_weight = 0.02, stream_weight = 30, limit_weight = 10,
                    step = 1e-2;

typedef struct Fit {
    Machine machine;
    Samples samples;
    double overheads[SOURCE_COUNT]; /* in microseconds */
    double guess[UNKNOWNS];
} Fit;

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(double *values, int count, double share) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return values[(int)(share * (count - 1) + 0.5)];
}

static double predict(Fit *fit, Sample *sample, bool afresh) {
    return estimate_sample(&fit->machine, sample, afresh) + fit->overheads[sample->source];
}

/* ---- Fitting ---- */

static double within_limits(const double *logs, int i) {
    double most[CONSTANTS];
    memcpy(most, &ceilings, sizeof most);
    return i < CONSTANTS ? fmin(fmax(logs[i], i < FIRST_NORM ? -INFINITY : 0), log(most[i]))
                         : logs[i];
}

static void set_unknowns(Fit *fit, const double *logs) {
    double values[CONSTANTS];
    for (int i = 0; i < CONSTANTS; i++)
        values[i] = exp(logs[i]);
    memcpy(&fit->machine.behaviour, values, sizeof values);
    for (Source source = PREFILL; source < SOURCE_COUNT; source++)
        fit->overheads[source] = exp(logs[CONSTANTS + source]);
}

/* The sum of their squares is the loss. Each source has its say however many lines it has. */
static double find_residuals(Fit *fit, const double *logs, bool afresh, double *residuals) {
    static const double weights[] = {3, 0.5, 0.5, 1.5, 0.5};
    int counts[SOURCE_COUNT] = {0}, count = 0;
    set_unknowns(fit, logs);
    FOR_EACH (Sample, sample, fit->samples)
        counts[sample->source]++;
    FOR_EACH (Sample, sample, fit->samples) {
        double error = log(predict(fit, sample, afresh) / sample->microseconds) / outlier;
        double weight = weights[sample->source] / counts[sample->source];
        residuals[count++] = copysign(sqrt(weight * log1p(error * error)), error);
    }
    for (int i = 0; i < UNKNOWNS; i++)
        residuals[count++] =
            sqrt(i == DRAM_SHARE ? stream_weight : guess_weight) * (logs[i] - fit->guess[i]) +
            limit_weight * (logs[i] - within_limits(logs, i));
    double loss = 0;
    for (int i = 0; i < count; i++)
        loss += residuals[i] * residuals[i];
    return loss;
}

/* Gauss-Jordan on a positive definite system, whose last column becomes the solution. */
static void solve(double system[UNKNOWNS][UNKNOWNS + 1]) {
    for (int pivot = 0; pivot < UNKNOWNS; pivot++)
        for (int row = 0; row < UNKNOWNS; row++) {
            double factor = (system[row][pivot] - (row == pivot)) / system[pivot][pivot];
            for (int column = UNKNOWNS; column >= pivot; column--)
                system[row][column] -= factor * system[pivot][column];
        }
}

static void fit_behaviour(Arena *arena, Fit *fit, const Behaviour *guess) {
    double logs[UNKNOWNS], moved[UNKNOWNS], damping = 0.1;
    memcpy(logs, guess, sizeof *guess);
    for (int i = 0; i < UNKNOWNS; i++)
        fit->guess[i] = logs[i] = log(i < CONSTANTS ? logs[i] : 5);
    int count = fit->samples.count + UNKNOWNS;
    double *slopes[UNKNOWNS + 1], *trial = NEW_ARRAY(arena, double, count);
    for (int i = 0; i <= UNKNOWNS; i++)
        slopes[i] = NEW_ARRAY(arena, double, count);
    for (int round = 0; round < ROUNDS; round++) {
        damping = fmin(damping, 10);
        double *residuals = slopes[UNKNOWNS], loss = find_residuals(fit, logs, true, residuals);
        for (int i = 0; i < UNKNOWNS; i++) {
            memcpy(moved, logs, sizeof logs);
            moved[i] -= step;
            find_residuals(fit, moved, false, slopes[i]);
            for (int n = 0; n < count; n++)
                slopes[i][n] = (residuals[n] - slopes[i][n]) / step;
        }
        for (int attempt = 0; attempt < 6; attempt++) {
            double system[UNKNOWNS][UNKNOWNS + 1] = {{0}};
            for (int i = 0; i < UNKNOWNS; i++) {
                system[i][i] = damping;
                for (int j = 0; j <= UNKNOWNS; j++)
                    for (int n = 0; n < count; n++)
                        system[i][j] += slopes[i][n] * slopes[j][n];
            }
            solve(system);
            for (int i = 0; i < UNKNOWNS; i++)
                moved[i] = logs[i] - system[i][UNKNOWNS];
            if (find_residuals(fit, moved, false, trial) < loss) {
                memcpy(logs, moved, sizeof logs);
                damping /= 4;
                break;
            }
            damping *= 4;
        }
    }
    for (int i = 0; i < CONSTANTS; i++)
        logs[i] = within_limits(logs, i);
    set_unknowns(fit, logs);
    printf("%s:\n     {", fit->machine.name);
    for (int i = 0; i < CONSTANTS; i++)
        printf("%.*g%s", exp(logs[i]) < 999.5 ? 3 : 4, exp(logs[i]),
               i + 1 < CONSTANTS ? ", " : "}},\n");
}

/* Each is the median gap in the shortest tenth of its source's fitting samples. */
static void find_overheads(Arena *arena, Fit *fit) {
    double *values = NEW_ARRAY(arena, double, fit->samples.count);
    for (Source source = PREFILL; source < SOURCE_COUNT; source++) {
        int count = 0;
        FOR_EACH (Sample, sample, fit->samples)
            if (sample->source == source)
                values[count++] = sample->microseconds;
        double longest = count ? quantile(values, count, 0.1) : 0;
        count = 0;
        FOR_EACH (Sample, sample, fit->samples)
            if (sample->source == source && sample->microseconds <= longest)
                values[count++] =
                    sample->microseconds - estimate_sample(&fit->machine, sample, true);
        fit->overheads[source] = count ? fmax(0, quantile(values, count, 0.5)) : 0;
    }
}

/* ---- Testing ---- */

typedef struct Pair {
    double size, measured, estimated;
} Pair;

typedef VEC(Pair) Pairs;

/* Among those of its own size, unless they are `pooled`. */
static double rank_of(const Pairs *pairs, const Pair *pair, bool pooled, bool estimated) {
    double rank = 0;
    FOR_EACH (const Pair, other, *pairs) {
        double gap =
            estimated ? pair->estimated - other->estimated : pair->measured - other->measured;
        rank += pooled || other->size == pair->size ? (gap > 0) - (gap < 0) : 0;
    }
    return rank;
}

/* Spearman's. Pooled, it is mostly a matter of telling sizes apart, which is easy. */
static double rank_correlation(const Pairs *pairs, bool pooled) {
    double xy = 0, xx = 0, yy = 0;
    FOR_EACH (const Pair, pair, *pairs) {
        double x = rank_of(pairs, pair, pooled, false), y = rank_of(pairs, pair, pooled, true);
        xy += x * y;
        xx += x * x;
        yy += y * y;
    }
    return xy / sqrt(xx * yy);
}

static void add_pairs(Arena *arena, Fit *fit, const Samples *samples, Source source, Pairs *pairs) {
    FOR_EACH (Sample, sample, *samples)
        if (sample->source == source &&
            (source < MMA_TILES || sample->numbers[0] >= SMALLEST_KNOWN_SIZE))
            VEC_PUSH(arena, pairs,
                     (Pair){sample->numbers[0], sample->microseconds, predict(fit, sample, true)});
}

/* The goals that the model misses, and the errors that it is held to meanwhile. */
static bool is_known_miss(const Fit *fit, Source source, double median, double high) {
    static const struct {
        int capability;
        Source source;
        double median, high;
    } misses[] = {{80, DECODE, 0.19, 1},
                  {89, GEMM, 0.065, 0.25},
                  {89, PREFILL, 0.16, 1},
                  {100, GEMM, 0.06, 0.2}};
    for (int i = 0; i < COUNT_OF(misses); i++)
        if (misses[i].capability == fit->machine.capability && misses[i].source == source)
            return median <= misses[i].median && high <= misses[i].high;
    return false;
}

/* Prints a row of the table, and says whether the test passes. */
static bool test_source(Arena *arena, Fit *fit, const Samples *held_out, Source source) {
    static const double goals[] = {0.06, 0.15, 0.15, 0.10, 0.10};
    Pairs pairs = {0};
    add_pairs(arena, fit, held_out, source, &pairs);
    if (!pairs.count)
        return true;
    double *errors = NEW_ARRAY(arena, double, pairs.count);
    for (int i = 0; i < pairs.count; i++)
        errors[i] = fabs(pairs.items[i].estimated / pairs.items[i].measured - 1);
    double median = quantile(errors, pairs.count, 0.5), high = quantile(errors, pairs.count, 0.9);
    bool passes = median <= goals[source] && (source != GEMM || high <= 0.15);
    printf("| %-14s | %-21s | %3d | %4.1f%% | %4.1f%% | %4.1f us |", fit->machine.name,
           source_file(source), pairs.count, 100 * median, 100 * high, fit->overheads[source]);
    if (source >= MMA_TILES) {
        double pooled = rank_correlation(&pairs, true), by_size = rank_correlation(&pairs, false);
        add_pairs(arena, fit, &fit->samples, source, &pairs);
        double of_all = rank_correlation(&pairs, false);
        printf(" %.2f pooled; within a size %.2f, or %.2f with the fitted half", pooled, by_size,
               of_all);
        passes &= pooled >= 0.85 && of_all >= 0.85;
    }
    puts(passes ? " | met |" : " | missed |");
    fflush(stdout);
    return passes || is_known_miss(fit, source, median, high);
}

static void list_samples(Fit *fit, const Samples *samples) {
    FOR_EACH (Sample, sample, *samples) {
        printf("%s", source_file(sample->source));
        for (int i = 0; i < MOST_COLUMNS && sample->cells[i]; i++)
            printf(",%s", sample->cells[i]);
        double estimate = predict(fit, sample, true);
        printf(",%.2f,%d\n", estimate, sample->short_list[0]);
    }
}

int main(int count, char **words) {
    const char *option = count == 3 ? words[2] : "";
    if (count < 2 || count > 3 ||
        (*option && strcmp(option, "--fit") != 0 && strcmp(option, "--list") != 0)) {
        fputs("usage: fit_timing FOLDER [--fit | --list]\n", stderr);
        return 2;
    }
    Arena arena = {0};
    Samples all = {0};
    int status = 0;
    for (Source source = 0; source < SOURCE_COUNT && !status; source++)
        if (!read_samples(&arena, words[1], source, &all)) {
            fprintf(stderr, "fit_timing: cannot read %s in `%s`\n", source_file(source), words[1]);
            status = all.count ? 1 : SKIPPED;
        }
    if (!status)
        puts("| GPU | times | held out | median error | 90th percentile | overhead | rank "
             "correlation | goal |\n"
             "| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (int i = 0, readable = !status; readable && i < COUNT_OF(guesses); i++) {
        Fit fit = {.machine = *machine_for(guesses[i].capability)};
        Samples held_out = {0};
        FOR_EACH (Sample, sample, all)
            if (sample->capability == guesses[i].capability) {
                Samples *side = is_for_fitting(sample) ? &fit.samples : &held_out;
                VEC_PUSH(&arena, side, *sample);
            }
        if (!strcmp(option, "--fit"))
            fit_behaviour(&arena, &fit, &guesses[i].behaviour);
        find_overheads(&arena, &fit);
        if (!strcmp(option, "--list"))
            list_samples(&fit, &fit.samples);
        for (Source source = 0; source < SOURCE_COUNT; source++)
            status |= !test_source(&arena, &fit, &held_out, source);
    }
    arena_release(&arena);
    return status;
}
