#include "generator/library/files.h"

#include "base/text.h"

#include <errno.h>

/* The rest of a path in the shipped folder, or else NULL. */
static const char *below_shipped(const char *path) {
    size_t length = strlen(SHIPPED_FOLDER);
    if (strncmp(path, SHIPPED_FOLDER, length) != 0)
        return NULL;
    return path + length + strspn(path + length, "/");
}

enum { LONGEST_SHIPPED_PATH = 256 };

/* The shipped specs name each other by paths such as `../parts/row.yaml`. */
static const ShippedFile *find_shipped(const char *path) {
    char plain[LONGEST_SHIPPED_PATH] = "";
    size_t used = 0;
    for (size_t length; (length = strcspn(path, "/"));
         path += length + strspn(path + length, "/")) {
        bool up = length == 2 && !strncmp(path, "..", 2);
        if (up ? !used : used + length + 2 > sizeof plain)
            return NULL;
        if (up) {
            while (used && plain[--used] != '/') {
            }
        } else if (length > 1 || *path != '.') {
            plain[used++] = '/';
            memcpy(plain + used, path, length);
            used += length;
        }
    }
    plain[used] = '\0';
    const ShippedFile *file = shipped_files;
    while (file->path && (!used || strcmp(file->path, plain + 1) != 0))
        file++;
    return file->path ? file : NULL;
}

static void note(Files *files, Lookup lookup) {
    FOR_EACH (const Lookup, earlier, files->lookups) {
        if (!lookup.bytes && !earlier->bytes && earlier->found == lookup.found &&
            file_identities_equal(earlier->identity, lookup.identity) &&
            strcmp(earlier->path, lookup.path) == 0)
            return;
    }
    lookup.path = string_copy(files->arena, lookup.path);
    VEC_PUSH(files->arena, &files->lookups, lookup);
}

static bool identify(void *context, const char *path, FileIdentity *identity) {
    Files *files = context;
    const char *shipped = below_shipped(path);
    if (shipped) {
        const ShippedFile *file = find_shipped(shipped);
        *identity = (FileIdentity){UINT64_MAX, (uintptr_t)file};
        return file;
    }
    if (!files->disk_allowed)
        return false;
    Lookup lookup = {.path = path};
    lookup.found = file_identify(path, &lookup.identity);
    note(files, lookup);
    *identity = lookup.identity;
    return lookup.found;
}

/* An include is read only once it has been identified, so this need not ask what is allowed. */
static const char *read_bytes(void *context, Arena *arena, const char *path, size_t most,
                              size_t *length) {
    Files *files = context;
    const char *shipped = below_shipped(path);
    if (shipped) {
        const ShippedFile *file = find_shipped(shipped);
        errno = ENOENT;
        *length = file ? file->length : 0;
        return file ? (const char *)file->bytes : NULL;
    }
    (void)arena;
    const char *bytes = file_read(files->arena, path, most, length);
    if (bytes)
        note(files, (Lookup){path, true, .bytes = bytes, .length = *length});
    return bytes;
}

static PathList list(void *context, Arena *arena, const char *folder) {
    const Files *files = context;
    const char *shipped = below_shipped(folder);
    if (!shipped)
        return files->disk_allowed ? folder_list(arena, folder) : (PathList){0};
    size_t length = strcspn(shipped, "/");
    PathList names = {0};
    for (const ShippedFile *file = shipped_files; file->path; file++) {
        if (length && (strncmp(file->path, shipped, length) != 0 || file->path[length] != '/'))
            continue;
        const char *rest = file->path + length + (length > 0);
        const char *name = string_slice(arena, rest, strcspn(rest, "/"));
        if (!names.count || strcmp(VEC_LAST(names), name) != 0)
            VEC_PUSH(arena, &names, name);
    }
    return names;
}

FileSystem file_system_of(Files *files) {
    return (FileSystem){identify, read_bytes, list, files};
}

static bool is_unchanged(Arena *arena, const Lookup *lookup) {
    if (!lookup->bytes) {
        FileIdentity identity = {0};
        return file_identify(lookup->path, &identity) == lookup->found &&
               file_identities_equal(identity, lookup->identity);
    }
    size_t length;
    const char *bytes = file_read(arena, lookup->path, lookup->length + 1, &length);
    return bytes && length == lookup->length && memcmp(bytes, lookup->bytes, length) == 0;
}

bool files_are_unchanged(Arena *arena, const Files *files) {
    FOR_EACH (const Lookup, lookup, files->lookups) {
        if (!is_unchanged(arena, lookup))
            return false;
    }
    return true;
}
