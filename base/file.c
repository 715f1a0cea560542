#include "base/file.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

bool path_is_separator(char character) {
#ifdef _WIN32
    return character == '/' || character == '\\';
#else
    return character == '/';
#endif
}

size_t path_drive_length(const char *path) {
#ifdef _WIN32
    return (*path | 0x20) >= 'a' && (*path | 0x20) <= 'z' && path[1] == ':' ? 2 : 0;
#else
    (void)path;
    return 0;
#endif
}

const char *path_name(const char *path) {
    const char *name = path + path_drive_length(path);
    for (const char *at = name; *at; at++)
        name = path_is_separator(*at) ? at + 1 : name;
    return name;
}

static void close_file(void *file) {
    fclose(file);
}

/* A file's size is only a guess at how much there is to read, as a pipe has none. */
char *file_read(Arena *arena, const char *path, size_t most, size_t *length) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    ArenaCleanup cleanup;
    arena_push_cleanup(&cleanup, close_file, file);
    struct stat status;
    bool sized = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    char *bytes = NULL;
    *length = 0;
    for (size_t room = sized ? (size_t)status.st_size + 1 : BUFSIZ;; room *= 2) {
        room = room < most ? room : most;
        char *larger = arena_alloc(arena, room + 1);
        bytes = *length ? memcpy(larger, bytes, *length) : larger;
        *length += fread(bytes + *length, 1, room - *length, file);
        if (*length < room || room == most)
            break;
    }
    int error = ferror(file) ? errno : 0;
    arena_pop_cleanup(&cleanup);
    errno = error;
    return error ? NULL : bytes;
}

bool file_is_same(const char *a, const char *b) {
    FileIdentity first, second;
    return file_identify(a, &first) && file_identify(b, &second) &&
           file_identities_equal(first, second);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void close_folder(void *folder) {
    closedir(folder);
}

PathList folder_list(Arena *arena, const char *folder) {
    PathList names = {0};
    DIR *directory = opendir(*folder ? folder : ".");
    if (!directory && errno == ENOMEM)
        arena_exhausted();
    if (!directory)
        return names;
    ArenaCleanup cleanup;
    arena_push_cleanup(&cleanup, close_folder, directory);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] != '.')
            VEC_PUSH(arena, &names, string_copy(arena, entry->d_name));
    }
    arena_pop_cleanup(&cleanup);
    if (names.count)
        qsort((void *)names.items, (size_t)names.count, sizeof *names.items, compare_paths);
    return names;
}

static bool identify_on_disk(void *context, const char *path, FileIdentity *identity) {
    (void)context;
    return file_identify(path, identity);
}

static const char *read_on_disk(void *context, Arena *arena, const char *path, size_t most,
                                size_t *length) {
    (void)context;
    return file_read(arena, path, most, length);
}

static PathList list_on_disk(void *context, Arena *arena, const char *folder) {
    (void)context;
    return folder_list(arena, folder);
}

const FileSystem disk_file_system = {identify_on_disk, read_on_disk, list_on_disk, NULL};
