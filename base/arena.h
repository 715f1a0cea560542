/* An arena hands out zeroed memory and frees it all at once. One arena serves one job, such as a
 * compilation or a loaded module, so that the code that uses it never frees anything. */
#ifndef PTXLOOM_BASE_ARENA_H
#define PTXLOOM_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed Arena is empty and ready. It is not safe to share between threads. */
typedef struct Arena {
    struct ArenaChunk *chunks;
    char *next, *end;
    size_t used; /* bytes handed out so far */
} Arena;

/* Zeroed memory aligned for any type. Never NULL: without memory it ends the job; see arena_run. */
void *arena_alloc(Arena *arena, size_t bytes);
void *arena_copy(Arena *arena, const void *source, size_t bytes);

/* About how many bytes it has taken from the host. */
static inline size_t arena_footprint(const Arena *arena) {
    return arena->used + (arena->next ? (size_t)(arena->end - arena->next) : 0);
}

/* Frees all that was allocated, and leaves the arena empty and ready. */
void arena_release(Arena *arena);

/* Runs a job whose arenas may hold `limit` bytes at a time, or with 0 all that the host gives. If
 * they need more, the job ends at that allocation, all that it allocated is freed, and the result
 * is false. So a job allocates only in arenas that are empty when it starts, which after a failure
 * must be forgotten and not released. Those that a finished job leaves are kept. Jobs may nest. */
bool arena_run(size_t limit, void (*work)(void *), void *context);

/* Ends the job in that way, for an allocation that failed outside the arenas. */
_Noreturn void arena_exhausted(void);

/* For code whose arenas outlast its calls, and so has no job: what this thread does instead, which
 * is to jump out. Gives the handler that it had. */
typedef struct ArenaHandler {
    void (*run)(void *);
    void *context;
} ArenaHandler;

ArenaHandler arena_set_handler(ArenaHandler handler);

/* Something else that a job holds while it allocates, such as an open file. `run` releases it when
 * it is popped, or when the job ends before that. */
typedef struct ArenaCleanup {
    void (*run)(void *);
    void *resource;
    struct ArenaCleanup *outer;
} ArenaCleanup;

void arena_push_cleanup(ArenaCleanup *cleanup, void (*run)(void *), void *resource);
void arena_pop_cleanup(ArenaCleanup *cleanup);

#define NEW(arena, Type) ((Type *)arena_alloc(arena, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (size_t)(count)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

#endif
