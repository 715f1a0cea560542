/* Files and folders, the same on every host. Paths are written with `/`, which Windows takes too.
 */
#ifndef PTXLOOM_BASE_FILE_H
#define PTXLOOM_BASE_FILE_H

#include "base/vec.h"

#include <stdint.h>

/* On Windows, `\` is one too, and a path may start with a drive such as `C:`. */
bool path_is_separator(char character);
size_t path_drive_length(const char *path);

/* What follows a path's folders. */
const char *path_name(const char *path);

/* Up to `most` of a file's bytes, and then a NUL. NULL, with errno set, if it cannot be read. */
char *file_read(Arena *arena, const char *path, size_t most, size_t *length);

/* Equal for all the paths that lead to one file. */
typedef struct FileIdentity {
    uint64_t device, number;
} FileIdentity;

/* False unless an ordinary file is there. */
bool file_identify(const char *path, FileIdentity *identity);

static inline bool file_identities_equal(FileIdentity a, FileIdentity b) {
    return a.device == b.device && a.number == b.number;
}

bool file_is_same(const char *a, const char *b);

typedef VEC(const char *) PathList;

/* The names in a folder but the hidden ones, sorted so that no result depends on the file system's
 * order. "" is the current folder. */
PathList folder_list(Arena *arena, const char *folder);

/* The same for files that need not be on the disk. */
typedef struct FileSystem {
    bool (*identify)(void *context, const char *path, FileIdentity *identity);
    const char *(*read)(void *context, Arena *arena, const char *path, size_t most, size_t *length);
    PathList (*list)(void *context, Arena *arena, const char *folder);
    void *context;
} FileSystem;

extern const FileSystem disk_file_system;

#endif
