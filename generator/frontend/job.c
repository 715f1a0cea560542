#include "generator/frontend/job.h"

#include <string.h>

void job_fail(Job *job, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_error_list(job->diagnostics, place, format, arguments);
    va_end(arguments);
    job->failures++;
}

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

void suggestion_offer(Suggestion *suggestion, const char *name) {
    size_t written = strlen(suggestion->written), offered = strlen(name);
    if (written > LIMIT_NAME_LENGTH / 4 || offered > written + 3 || written > offered + 3 ||
        strcmp(suggestion->written, name) == 0)
        return;
    int distance = edit_distance(suggestion->written, (int)written, name, (int)offered);
    int allowed = written < 2 ? 0 : written < 6 ? 1 : written < 10 ? 2 : 3;
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

bool suggestion_hint(Job *job, const Suggestion *suggestion) {
    if (suggestion->best)
        report_hint(job->diagnostics, "did you mean `%s`?", suggestion->best);
    return suggestion->best != NULL;
}

void job_hint_choices(Job *job, const char *written, const char *const *names) {
    if (job->failures > LIMIT_FAILURES)
        return;
    Suggestion suggestion = {.written = written};
    Text all = {.arena = job->arena};
    for (const char *const *name = names; *name; name++) {
        suggestion_offer(&suggestion, *name);
        text_printf(&all, "%s%s", name == names ? "" : ", ", *name);
    }
    if (!suggestion_hint(job, &suggestion) && all.length)
        report_hint(job->diagnostics, "the choices are %s", all.data);
}

int word_index(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++) {
        if (strcmp(words[i], word) == 0)
            return i;
    }
    return -1;
}
