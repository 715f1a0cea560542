/* <ptxloom/compiler.h>: the cache, and the limits that a compilation runs under.
 *
 * An entry is found by the bytes of its request, and then held to the files that it read. The lock
 * covers only the list, so threads compile at once. Two that race to compile one request both do,
 * and the later takes the earlier's result. */
#include <ptxloom/compiler.h>

#include "base/system.h"
#include "base/text.h"
#include "generator/library/compilation.h"
#include "generator/target/target.h"
#include "runtime/error.h"
#include "runtime/platform.h"

#include <fenv.h>

enum { DEFAULT_MEMORY_LIMIT = 1 << 30, DEFAULT_CACHE_LIMIT = 64 << 20 };

/* It lies in its own arena. */
typedef struct CacheEntry {
    Compilation compilation;
    Arena arena;
    ptxloom_compiler *compiler;
    struct CacheEntry *older;
    Text key;
    size_t holders;
    bool findable; /* false if it failed, or if its files have changed */
} CacheEntry;

struct ptxloom_compiler {
    Arena arena; /* holds this too */
    ptxloom_compiler_options options;
    Lock lock;
    CacheEntry *newest; /* in order of use */
};

/* ---- The list ---- */

static void free_entries(CacheEntry *entry) {
    for (CacheEntry *older; entry; entry = older) {
        older = entry->older;
        if (entry->compilation.visible.kernel)
            ptxloom_unload(entry->compilation.visible.kernel);
        Arena arena = entry->arena;
        arena_release(&arena);
    }
}

/* The caller holds the lock. */
static CacheEntry *hold_entry(ptxloom_compiler *compiler, const Text *key) {
    for (CacheEntry **link = &compiler->newest, *entry; (entry = *link); link = &entry->older) {
        if (!entry->findable || entry->key.length != key->length ||
            memcmp(entry->key.data, key->data, key->length) != 0)
            continue;
        *link = entry->older;
        entry->older = compiler->newest;
        compiler->newest = entry;
        entry->holders++;
        return entry;
    }
    return NULL;
}

/* Takes out, as a list, the entries that nobody holds and that are of no use or do not fit. */
static CacheEntry *evict(ptxloom_compiler *compiler) {
    CacheEntry *evicted = NULL;
    size_t bytes = 0;
    for (CacheEntry **link = &compiler->newest, *entry; (entry = *link);) {
        bytes += entry->holders || !entry->findable ? 0 : arena_footprint(&entry->arena);
        if (entry->holders || (entry->findable && bytes <= compiler->options.cache_limit)) {
            link = &entry->older;
            continue;
        }
        *link = entry->older;
        entry->older = evicted;
        evicted = entry;
    }
    return evicted;
}

static void release_entry(CacheEntry *entry, bool is_stale) {
    ptxloom_compiler *compiler = entry->compiler;
    ptxloom_lock(&compiler->lock);
    entry->findable &= !is_stale;
    CacheEntry *evicted = --entry->holders ? NULL : evict(compiler);
    ptxloom_unlock(&compiler->lock);
    free_entries(evicted);
}

void ptxloom_release(const ptxloom_compilation *compilation) {
    if (compilation)
        release_entry((CacheEntry *)compilation, false);
}

/* Returns the entry to use, which is another if one like it was added meanwhile. */
static CacheEntry *add_entry(ptxloom_compiler *compiler, CacheEntry *entry) {
    ptxloom_lock(&compiler->lock);
    CacheEntry *rival = entry->findable ? hold_entry(compiler, &entry->key) : NULL;
    if (rival && strcmp(ptxloom_kernel_key(rival->compilation.visible.kernel),
                        ptxloom_kernel_key(entry->compilation.visible.kernel)) != 0) {
        rival->findable = false;
        rival->holders--;
        rival = NULL;
    }
    if (!rival) {
        entry->older = compiler->newest;
        compiler->newest = entry;
    }
    ptxloom_unlock(&compiler->lock);
    if (rival)
        free_entries(entry);
    return rival ? rival : entry;
}

/* ---- Compiling ---- */

/* The arena_run jobs below share one of these. */
typedef struct Order {
    ptxloom_compiler *compiler;
    const ptxloom_request *request;
    CacheEntry *entry;
    bool is_stale;
} Order;

static void add_to_key(Text *key, char tag, const char *string) {
    if (!string)
        return;
    text_append_bytes(key, &tag, 1);
    text_append_bytes(key, string, strlen(string) + 1);
}

/* The options are the same for the whole cache. */
static Text key_of(Arena *arena, const ptxloom_request *request) {
    Text key = {.arena = arena};
    add_to_key(&key, 'v', request->variant);
    for (size_t i = 0; i < request->define_count; i++) {
        add_to_key(&key, 'n', request->defines[i].name);
        add_to_key(&key, '=', request->defines[i].value);
    }
    for (size_t i = 0; i < request->target_count; i++)
        add_to_key(&key, 't', request->targets[i]);
    add_to_key(&key, 'g', request->debug ? "" : NULL);
    add_to_key(&key, 'd', request->dependent_launch ? "" : NULL);
    add_to_key(&key, 'p', request->path);
    add_to_key(&key, 'x', request->text);
    return key;
}

static void find_in_cache(void *context) {
    Order *order = context;
    Arena arena = {0};
    Text key = key_of(&arena, order->request);
    ptxloom_lock(&order->compiler->lock);
    order->entry = hold_entry(order->compiler, &key);
    ptxloom_unlock(&order->compiler->lock);
    order->is_stale =
        order->entry && !files_are_unchanged(&arena, &order->entry->compilation.files);
    arena_release(&arena);
}

static void compile_afresh(void *context) {
    Order *order = context;
    Arena arena = {0};
    CacheEntry *entry = NEW(&arena, CacheEntry);
    *entry = (CacheEntry){.arena = arena, .compiler = order->compiler, .holders = 1};
    entry->key = key_of(&entry->arena, order->request);
    compile_request(&entry->arena, &order->compiler->options, order->request, &entry->compilation);
    entry->findable = entry->compilation.visible.kernel;
    order->entry = entry;
}

static ptxloom_status fail_memory(const ptxloom_compiler *compiler) {
    return ptxloom_fail(PTXLOOM_ERROR_OUT_OF_MEMORY,
                        "the compilation ran out of memory: it needs more than the host has, or "
                        "than the memory_limit of %zu bytes",
                        compiler->options.memory_limit);
}

/* The program may have set a locale in which 0.5 is written 0,5, or a rounding mode, or may flush
 * denormals. None of that may reach a kernel. */
static ptxloom_status compile_and_add(Order *order) {
    SavedLocale *locale = system_use_c_locale();
    if (!locale)
        return ptxloom_fail_host_memory();
    fenv_t floats;
    fegetenv(&floats);
    fesetenv(FE_DFL_ENV);
    bool finished = arena_run(order->compiler->options.memory_limit, compile_afresh, order);
    fesetenv(&floats);
    system_restore_locale(locale);
    if (!finished)
        return fail_memory(order->compiler);
    if (order->entry->compilation.request_error) {
        REFUSE("%s", order->entry->compilation.request_error);
        free_entries(order->entry);
        return PTXLOOM_ERROR_ARGUMENT;
    }
    order->entry = add_entry(order->compiler, order->entry);
    return PTXLOOM_OK;
}

static ptxloom_status check_strings(const char *const *strings, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (!strings || !strings[i])
            return REFUSE("%s[%zu] is NULL", name, i);
    }
    return PTXLOOM_OK;
}

static ptxloom_status check_request(const ptxloom_request *request) {
    if (!request->path && !request->text)
        return REFUSE("the request has neither a path nor a text");
    for (size_t i = 0; i < request->define_count; i++) {
        if (!request->defines || !request->defines[i].name || !request->defines[i].value)
            return REFUSE("defines[%zu] lacks a name or a value", i);
    }
    return check_strings(request->targets, request->target_count, "targets");
}

ptxloom_status ptxloom_compile(ptxloom_compiler *compiler, const ptxloom_request *request,
                               const ptxloom_compilation **compilation) {
    NOT_NULL(compilation);
    *compilation = NULL;
    NOT_NULL(compiler);
    NOT_NULL(request);
    TRY(check_request(request));
    Order order = {.compiler = compiler, .request = request};
    bool searched = arena_run(compiler->options.memory_limit, find_in_cache, &order);
    if (order.entry && (!searched || order.is_stale))
        release_entry(order.entry, order.is_stale);
    if (!searched)
        return fail_memory(compiler);
    if (!order.entry || order.is_stale)
        TRY(compile_and_add(&order));
    *compilation = &order.entry->compilation.visible;
    const char *log = (*compilation)->log;
    return (*compilation)->kernel
               ? PTXLOOM_OK
               : ptxloom_fail(PTXLOOM_ERROR_SPEC, "%.*s", (int)strlen(log) - 1, log);
}

/* ---- Compilers ---- */

typedef struct Creation {
    ptxloom_compiler_options options;
    ptxloom_compiler *compiler;
} Creation;

static void create_compiler(void *context) {
    Creation *creation = context;
    ptxloom_compiler_options options = creation->options;
    Arena arena = {0};
    const char **folders = NEW_ARRAY(&arena, const char *, options.include_folder_count);
    for (size_t i = 0; i < options.include_folder_count; i++)
        folders[i] = string_copy(&arena, options.include_folders[i]);
    options.include_folders = folders;
    options.memory_limit = options.memory_limit ? options.memory_limit : DEFAULT_MEMORY_LIMIT;
    options.cache_limit = options.cache_limit ? options.cache_limit : DEFAULT_CACHE_LIMIT;
    creation->compiler = NEW(&arena, ptxloom_compiler);
    *creation->compiler = (ptxloom_compiler){arena, options, LOCK_INITIALIZER, NULL};
}

ptxloom_status ptxloom_compiler_create(const ptxloom_compiler_options *options,
                                       ptxloom_compiler **compiler) {
    NOT_NULL(compiler);
    *compiler = NULL;
    Creation creation = {.options = options ? *options : (ptxloom_compiler_options){0}};
    TRY(check_strings(creation.options.include_folders, creation.options.include_folder_count,
                      "include_folders"));
    if (creation.options.no_file_includes && creation.options.include_folder_count)
        return REFUSE("include_folders would never be searched, since no_file_includes is set");
    if (!arena_run(0, create_compiler, &creation))
        return ptxloom_fail_host_memory();
    *compiler = creation.compiler;
    return PTXLOOM_OK;
}

void ptxloom_compiler_destroy(ptxloom_compiler *compiler) {
    if (!compiler)
        return;
    free_entries(compiler->newest);
    Arena arena = compiler->arena;
    arena_release(&arena);
}

const char *ptxloom_target_for(int capability) {
    const char *best = NULL;
    for (const Target *target = targets; target < targets + target_count; target++) {
        if (target_runs_on(target, capability))
            best = target->name;
    }
    return best;
}
