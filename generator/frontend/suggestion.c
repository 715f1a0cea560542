/* Finds the name that a misspelt one stands for. Someone who follows a hint must get what they
 * meant, so no hint is better than one that compiles and computes something else. */
#include "generator/frontend/job.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static int lower_case(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static int smaller(int a, int b) {
    return a < b ? a : b;
}

/* The edits from one name to another, ignoring case. Swapping neighbours is one edit. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int rows[3][LIMIT_NAME_LENGTH + 1] = {{0}};
    for (int j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int change = above[j - 1] + (lower_case(a[i - 1]) != lower_case(b[j - 1]));
            row[j] = smaller(change, smaller(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* Each of these is right as it is spelt, alone or as a part of a name such as `row_max`. */
static const char *const mathematics[] = {
    "sin",    "cos",    "tan",     "cot",        "sec",     "csc",     "asin",   "acos",  "atan",
    "atan2",  "sinh",   "cosh",    "tanh",       "coth",    "asinh",   "acosh",  "atanh", "arcsin",
    "arccos", "arctan", "arcsinh", "arccosh",    "arctanh", "sinc",    "exp",    "exp2",  "exp10",
    "expm1",  "log",    "log2",    "log10",      "log1p",   "logit",   "sqr",    "sqrt",  "rsqrt",
    "isqrt",  "cbrt",   "erf",     "erfc",       "erfinv",  "gamma",   "lgamma", "sign",  "floor",
    "ceil",   "round",  "trunc",   "min",        "max",     "argmin",  "argmax", "sum",   "mean",
    "add",    "sub",    "mul",     "div",        "mod",     "relu",    "relu2",  "relu6", "elu",
    "celu",   "gelu",   "selu",    "silu",       "prelu",   "glu",     "geglu",  "reglu", "swiglu",
    "swish",  "mish",   "sigmoid", "logsigmoid", "softmax", "softmin", NULL};

static bool is_letter_or_digit(char character) {
    return isalnum((unsigned char)character) != 0;
}

static bool has_word(const char *name, const char *word) {
    int length = (int)strlen(word);
    for (const char *at = name; *at; at++) {
        int same = 0;
        while (same < length && lower_case(at[same]) == word[same])
            same++;
        if (same == length && !is_letter_or_digit(at[same]) &&
            (at == name || !is_letter_or_digit(at[-1])))
            return true;
    }
    return false;
}

static bool drops_mathematics(const char *written, const char *name) {
    for (const char *const *word = mathematics; *word; word++) {
        if (has_word(written, *word) && !has_word(name, *word))
            return true;
    }
    return false;
}

static void take(Suggestion *suggestion, const char *name, int distance) {
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

/* The edits to a name that is near enough, or -1. */
static int nearness(const char *written, const char *name) {
    size_t length = strlen(written), offered = strlen(name);
    if (length > LIMIT_NAME_LENGTH / 4 || offered > length + 3 || length > offered + 3 ||
        strcmp(written, name) == 0)
        return -1;
    int distance = edit_distance(written, (int)length, name, (int)offered);
    int allowed = length < 2 ? 0 : length < 6 ? 1 : length < 10 ? 2 : 3;
    return distance <= allowed && (!distance || !drops_mathematics(written, name)) ? distance : -1;
}

void suggestion_offer(Suggestion *suggestion, const char *name) {
    int distance = nearness(suggestion->written, name);
    if (distance >= 0)
        take(suggestion, name, distance);
}

/* Whether the two differ only by swapped neighbours or a doubled letter. They are one edit apart.
 */
static bool is_stumble(const char *written, const char *name) {
    int at = 0;
    while (lower_case(written[at]) == lower_case(name[at]))
        at++;
    if (strlen(written) == strlen(name))
        return written[at] == name[at + 1] && written[at + 1] == name[at];
    return strlen(written) > strlen(name) && at && written[at] == written[at - 1] &&
           !isdigit((unsigned char)written[at]);
}

static bool same_digits(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strcspn(a, "0123456789");
        b += strcspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* C's name for the function on floats, such as `expf` or `__expf`. */
static bool is_c_name(const char *written, const char *name) {
    written += strspn(written, "_");
    size_t length = strlen(name);
    return strncmp(written, name, length) == 0 && strcmp(written + length, "f") == 0;
}

/* Functions of one family differ in their digits and at their ends: `log2`, `rsqrt`, `erfc`. The
 * longer a name is, the less likely it is that another edit makes a word. */
void suggestion_offer_function(Suggestion *suggestion, const char *name) {
    const char *written = suggestion->written;
    if (is_c_name(written, name))
        take(suggestion, name, 1);
    int distance = nearness(written, name);
    if (distance < 0)
        return;
    size_t length = strlen(name);
    bool same_start = lower_case(*written) == lower_case(*name);
    bool same_end = lower_case(written[strlen(written) - 1]) == lower_case(name[length - 1]);
    bool plausible = length >= 8 ? distance == 1 || (distance == 2 && same_start && same_end)
                                 : length >= 5 && distance == 1 && same_start && same_end;
    if (!distance || (distance == 1 && is_stumble(written, name)) ||
        (plausible && same_digits(written, name)))
        take(suggestion, name, distance);
}

/* A width that is off by one, as in `f17`, is no other type's. */
void suggestion_offer_type(Suggestion *suggestion, const char *name) {
    suggestion_offer_function(suggestion, name);
    size_t letters = strcspn(name, "0123456789");
    if (strncmp(suggestion->written, name, letters) != 0)
        return;
    char *ends[2];
    long written = strtol(suggestion->written + letters, &ends[0], 10);
    long width = strtol(name + letters, &ends[1], 10);
    if (width && !*ends[0] && !*ends[1] && (written == width - 1 || written == width + 1))
        take(suggestion, name, 1);
}

bool suggestion_hint(Job *job, const Suggestion *suggestion) {
    if (suggestion->best)
        report_hint(job->diagnostics, "did you mean `%s`?", suggestion->best);
    return suggestion->best != NULL;
}

void job_hint_list(Job *job, const char *const *names) {
    Text all = {.arena = job->arena};
    for (const char *const *name = names; *name; name++)
        text_printf(&all, "%s%s", name == names ? "" : ", ", *name);
    if (all.length)
        report_hint(job->diagnostics, "the choices are %s", all.data);
}

void job_hint_choices(Job *job, const char *written, const char *const *names) {
    if (job->failures > LIMIT_FAILURES)
        return;
    Suggestion suggestion = {.written = written};
    for (const char *const *name = names; *name; name++)
        suggestion_offer(&suggestion, *name);
    if (!suggestion_hint(job, &suggestion))
        job_hint_list(job, names);
}
