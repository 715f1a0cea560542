/* Reads a spec's files and lays them over each other.
 *
 * A file's includes are laid down in order, and then the file itself. One that has been read, by
 * whatever path, keeps the layer that it had. Nothing is parsed here but the keys at the top. */
#include "generator/frontend/document.h"

const char *const document_keys[] = {
    "format",    "kernel",    "doc",   "include", "types",  "define",    "tiles",   "params",
    "require",   "grid",      "axes",  "body",    "passes", "before",    "scratch", "variants",
    "schedules", "reference", "tests", "parity",  "shared", "invariant", NULL};

/* ---- Finding files ---- */

static bool identify(const Job *job, const char *path, FileIdentity *identity) {
    return job->files->identify(job->files->context, path, identity);
}

static PathList list_folder(const Job *job, const char *folder) {
    return job->files->list(job->files->context, job->arena, folder);
}

/* With its last slash; empty for the current one. */
static const char *folder_of(Arena *arena, const char *path) {
    return string_slice(arena, path, (size_t)(path_name(path) - path));
}

static const char *join(Arena *arena, const char *folder, const char *name) {
    if (path_is_separator(*name) || path_drive_length(name) || !*folder)
        return name;
    return string_format(arena, "%s%s%s", folder, *path_name(folder) ? "/" : "", name);
}

const char *layers_path_beside(Arena *arena, const Node *name) {
    return join(arena, folder_of(arena, name->location.source->path), name->text);
}

static PathList search_path(const Job *job, const Node *name, const SpecOptions *options) {
    Arena *arena = job->arena;
    PathList folders = {0};
    VEC_PUSH(arena, &folders, folder_of(arena, name->location.source->path));
    FOR_EACH (const char *const, folder, options->include_folders)
        VEC_PUSH(arena, &folders, *folder);
    if (options->shipped_folder) {
        VEC_PUSH(arena, &folders, options->shipped_folder);
        PathList families = list_folder(job, options->shipped_folder);
        FOR_EACH (const char *, family, families)
            VEC_PUSH(arena, &folders, join(arena, options->shipped_folder, *family));
    }
    return folders;
}

static void refuse_missing(Job *job, const Node *name, const PathList *folders, const char *hint) {
    job_fail(job, name->location, "cannot find `%s`", name->text);
    const char *written = name->text;
    Suggestion suggestion = {
        .written = strchr(written, '.') ? written : string_format(job->arena, "%s.yaml", written)};
    FOR_EACH (const char *, folder, *folders) {
        PathList names = list_folder(job, *folder);
        FOR_EACH (const char *, found, names) {
            suggestion_offer(&suggestion, *found);
            if (suggestion.written != written && strcmp(*found, suggestion.written) == 0)
                suggestion = (Suggestion){suggestion.written, *found, 0};
        }
    }
    if (!suggestion_hint(job, &suggestion))
        report_hint(
            job->diagnostics, "%s",
            hint ? hint
                 : "files are found beside this one, on the -I path and among the shipped specs");
}

/* A file never finds itself, so a user's gemm.yaml can include the shipped one. */
const char *layers_find(Job *job, const Node *name, const SpecOptions *options) {
    PathList folders = search_path(job, name, options);
    bool found_itself = false;
    FOR_EACH (const char *, folder, folders) {
        const char *path = join(job->arena, *folder, name->text);
        FileIdentity identity, own;
        if (!identify(job, path, &identity))
            continue;
        if (!identify(job, name->location.source->path, &own) ||
            !file_identities_equal(identity, own))
            return path;
        found_itself = true;
    }
    if (found_itself)
        job_fail(job, name->location, "`%s` is this file itself, which makes a cycle", name->text);
    else
        refuse_missing(job, name, &folders, options->missing_hint);
    return NULL;
}

/* ---- Laying them down ---- */

typedef struct Stacker {
    Job *job;
    const SpecOptions *options;
    Spec *spec;
    Layers *layers;
    Map open; /* by FileIdentity, for every file met: whether it is still being read */
    size_t bytes;
    int height, includes;
} Stacker;

static void lay_down(Stacker *stacker, const Node *root, bool uppermost) {
    Layers *layers = stacker->layers;
    stacker->height++;
    if (node_find(root, "body") || node_find(root, "passes")) {
        layers->top[KEY_BODY] = layers->top[KEY_PASSES] = layers->top[KEY_BEFORE] = NULL;
        layers->top[KEY_REFERENCE] = layers->top[KEY_PARITY] = NULL;
    }
    if (node_find(root, "passes"))
        layers->top[KEY_GRID] = layers->top[KEY_AXES] = layers->top[KEY_SHARED] = NULL;
    for (int key = 0; key < KEY_COUNT; key++) {
        const Pair *pair = node_find(root, document_keys[key]);
        if (!pair || (key == KEY_KERNEL && !uppermost))
            continue;
        layers->top[key] = pair;
        layers->height[key] = stacker->height;
        VEC_PUSH(stacker->job->arena, &layers->all[key], pair->value);
    }
}

static bool read_file(Stacker *stacker, Source *source, const Location *included_at, int depth);

static bool check_limit(Job *job, const Node *name, size_t count, int limit, const char *what) {
    if (count > (size_t)limit)
        job_fail(job, name->location, "this goes past the limit of %d %s", limit, what);
    return count <= (size_t)limit;
}

static bool include_file(Stacker *stacker, const Node *name, int depth) {
    Job *job = stacker->job;
    if (!node_expect(job, name, NODE_TEXT, "the name of a file") ||
        !check_limit(job, name, (size_t)++stacker->includes, LIMIT_INCLUDES, "includes"))
        return false;
    const char *path = layers_find(job, name, stacker->options);
    FileIdentity identity;
    if (!path || !identify(job, path, &identity))
        return false;
    const bool *open = map_get_bytes(&stacker->open, &identity, sizeof identity);
    if (open && *open)
        job_fail(job, name->location, "`%s` includes this file in turn, which makes a cycle",
                 name->text);
    if (open)
        return !*open;
    if (!check_limit(job, name, (size_t)depth, LIMIT_INCLUDE_DEPTH, "on the depth of includes"))
        return false;
    Source *source = source_read(job, path, &name->location);
    return source &&
           check_limit(job, name, stacker->bytes + source->length, LIMIT_TOTAL_BYTES,
                       "bytes in a spec and its includes") &&
           read_file(stacker, source, &name->location, depth);
}

/* Checked before the other keys, which a later format may have added to. */
static bool check_format(Job *job, const Node *root) {
    const Pair *format = node_find(root, "format");
    if (!format)
        return true;
    if (!node_expect(job, format->value, NODE_TEXT, "`format`"))
        return false;
    if (strcmp(format->value->text, "1") == 0)
        return true;
    job_fail(job, format->value->location, "this ptxloom reads format 1, not format %s",
             format->value->text);
    return false;
}

/* False if a file is missing from the layers, in which case the rest would only mislead. */
static bool read_file(Stacker *stacker, Source *source, const Location *included_at, int depth) {
    Job *job = stacker->job;
    VEC_PUSH(job->arena, &stacker->spec->files, source);
    source->number = stacker->spec->files.count;
    stacker->bytes += source->length;
    bool *open = NEW(job->arena, bool);
    FileIdentity identity;
    if (identify(job, source->path, &identity))
        map_put_bytes(&stacker->open, &identity, sizeof identity, open);

    const Node *root = node_read(job, source, included_at);
    if (!node_expect(job, root, NODE_MAP, "a spec") || !check_format(job, root))
        return false;
    node_check_keys(job, root, document_keys, "a spec");
    const Pair *include = node_find(root, "include");
    if (include) {
        if (!node_expect(job, include->value, NODE_LIST, "`include`"))
            return false;
        *open = true;
        FOR_EACH (const Node *, name, include->value->items) {
            if (!include_file(stacker, *name, depth + 1))
                return false;
        }
        *open = false;
    }
    lay_down(stacker, root, depth == 0);
    return true;
}

bool layers_read(Job *job, Source *source, const SpecOptions *options, Spec *spec, Layers *layers) {
    Stacker stacker = {job, options, spec, layers, .open.arena = job->arena};
    return read_file(&stacker, source, NULL, 0);
}
