#include "generator/frontend/job.h"

#include <string.h>

void job_fail(Job *job, Location location, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_error_list(job->diagnostics, location, format, arguments);
    va_end(arguments);
    job->failures++;
}

int word_index(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++) {
        if (strcmp(words[i], word) == 0)
            return i;
    }
    return -1;
}
