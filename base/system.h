/* What POSIX and Windows do differently, beyond reading files. Each has its own C file. */
#ifndef PTXLOOM_BASE_SYSTEM_H
#define PTXLOOM_BASE_SYSTEM_H

#include "base/arena.h"

/* Unless `replace`, a value that is already there stays. */
void system_set_environment(const char *name, const char *value, bool replace);

int system_processors(void);

/* Makes the standard output take `\n` as it is. */
void system_use_binary_output(void);

/* Between these, the calling thread reads and prints numbers as C does, whatever the program's
 * locale. The first gives NULL if there is no memory. */
typedef struct SavedLocale SavedLocale;
SavedLocale *system_use_c_locale(void);
void system_restore_locale(SavedLocale *saved);

/* ---- Memory ---- */

/* Zeroed pages that take no memory until they are touched; or NULL. */
void *system_map(size_t bytes);
void system_unmap(void *pages, size_t bytes);

/* Zeroes some of them, and gives back the whole pages among those. */
void system_clear(void *start, size_t bytes);

/* ---- Files. After a failure, errno says why. ---- */

/* An absolute path without links; NULL if nothing is there. */
const char *system_real_path(Arena *arena, const char *path);
const char *system_program_path(Arena *arena);

bool system_make_folder(const char *path);
const char *system_make_temporary_folder(Arena *arena);

/* Renames a file, over any that is there. */
bool system_replace_file(const char *from, const char *to);

/* Calls `work`, and lets no signal end the program meanwhile. */
void system_without_signals(void (*work)(void *), void *context);

/* Runs words[0], found on PATH, and gives its exit status, or -1 if it did not start. The words end
 * with NULL. Its standard error goes to the file `log`, unless that is NULL. */
int system_run(Arena *arena, const char *const *words, const char *log);

#endif
