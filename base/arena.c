#include "base/arena.h"

#include <assert.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer each allocation gets a chunk of its own, so that overruns are seen. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CHUNK_BYTES 0
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define CHUNK_BYTES 0
#endif
#ifndef CHUNK_BYTES
#define CHUNK_BYTES 65536
#endif

enum { MOST_SPARE_CHUNKS = 64 };

typedef struct ArenaChunk {
    struct ArenaChunk *older;          /* in its arena, or among the spare ones */
    struct ArenaChunk *before, *after; /* in its job */
    struct ArenaJob *job;              /* NULL if it has none, or has outlived it */
    size_t bytes, written;             /* `written` bytes of a spare chunk may not be zero */
    max_align_t data[];
} ArenaChunk;

/* A job keeps released chunks to use again, since the system is slow to hand out fresh pages. */
typedef struct ArenaJob {
    size_t room;
    ArenaChunk *chunks, *spare;
    int spare_count;
    ArenaCleanup *cleanups;
    jmp_buf exhausted;
} ArenaJob;

/* Arenas start as plain zeroes anywhere in a job, so they find it through the thread. */
static _Thread_local ArenaJob *current_job;
static _Thread_local ArenaHandler current_handler;

static void free_chunk(ArenaChunk *chunk) {
    if (chunk->job) {
        chunk->job->room += chunk->bytes;
        *(chunk->before ? &chunk->before->after : &chunk->job->chunks) = chunk->after;
        if (chunk->after)
            chunk->after->before = chunk->before;
    }
    free(chunk);
}

static ArenaChunk *take_spare(ArenaJob *job) {
    ArenaChunk *chunk = job->spare;
    job->spare = chunk->older;
    job->spare_count--;
    return chunk;
}

ArenaHandler arena_set_handler(ArenaHandler handler) {
    ArenaHandler before = current_handler;
    current_handler = handler;
    return before;
}

void arena_exhausted(void) {
    ArenaJob *job = current_job;
    if (!job && current_handler.run)
        current_handler.run(current_handler.context);
    assert(job && "a program that can run out of memory has a job or a handler");
    for (const ArenaCleanup *cleanup = job->cleanups; cleanup; cleanup = cleanup->outer)
        cleanup->run(cleanup->resource);
    longjmp(job->exhausted, 1);
}

static ArenaChunk *new_chunk(ArenaJob *job, size_t bytes) {
    while (job && job->spare && bytes > job->room)
        free_chunk(take_spare(job));
    bool allowed = bytes < SIZE_MAX / 2 && (!job || bytes <= job->room);
    ArenaChunk *chunk = allowed ? calloc(1, sizeof(ArenaChunk) + bytes) : NULL;
    if (!chunk)
        arena_exhausted();
    chunk->bytes = bytes;
    chunk->job = job;
    if (job) {
        job->room -= bytes;
        chunk->after = job->chunks;
        if (chunk->after)
            chunk->after->before = chunk;
        job->chunks = chunk;
    }
    return chunk;
}

static char *add_chunk(Arena *arena, size_t bytes) {
    ArenaJob *job = current_job;
    bool reuse = job && job->spare && bytes == CHUNK_BYTES;
    ArenaChunk *chunk = reuse ? take_spare(job) : new_chunk(job, bytes);
    memset(chunk->data, 0, chunk->written);
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    return (char *)chunk->data;
}

void *arena_alloc(Arena *arena, size_t bytes) {
    arena->used += bytes;
    if (bytes + 1 > CHUNK_BYTES / 4 || bytes == SIZE_MAX)
        return add_chunk(arena, bytes);
    size_t rounded = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->next || rounded > (size_t)(arena->end - arena->next)) {
        arena->next = add_chunk(arena, CHUNK_BYTES);
        arena->end = arena->next + CHUNK_BYTES;
    }
    char *memory = arena->next;
    arena->next += rounded;
    return memory;
}

void *arena_copy(Arena *arena, const void *source, size_t bytes) {
    void *copy = arena_alloc(arena, bytes);
    if (bytes)
        memcpy(copy, source, bytes);
    return copy;
}

void arena_release(Arena *arena) {
    while (arena->chunks) {
        ArenaChunk *chunk = arena->chunks;
        ArenaJob *job = chunk->job;
        arena->chunks = chunk->older;
        if (!job || !CHUNK_BYTES || chunk->bytes != CHUNK_BYTES ||
            job->spare_count == MOST_SPARE_CHUNKS) {
            free_chunk(chunk);
            continue;
        }
        char *data = (char *)chunk->data;
        chunk->written =
            arena->end == data + CHUNK_BYTES ? (size_t)(arena->next - data) : CHUNK_BYTES;
        chunk->older = job->spare;
        job->spare = chunk;
        job->spare_count++;
    }
    *arena = (Arena){0};
}

static bool try_work(ArenaJob *job, void (*work)(void *), void *context) {
    if (setjmp(job->exhausted))
        return false;
    work(context);
    return true;
}

bool arena_run(size_t limit, void (*work)(void *), void *context) {
    ArenaJob job = {.room = limit ? limit : SIZE_MAX}, *outer = current_job;
    current_job = &job;
    bool finished = try_work(&job, work, context);
    current_job = outer;
    while (job.spare)
        free_chunk(take_spare(&job));
    for (ArenaChunk *chunk = job.chunks, *after; chunk; chunk = after) {
        after = chunk->after;
        chunk->job = NULL;
        if (!finished)
            free(chunk);
    }
    return finished;
}

void arena_push_cleanup(ArenaCleanup *cleanup, void (*run)(void *), void *resource) {
    *cleanup = (ArenaCleanup){run, resource, current_job ? current_job->cleanups : NULL};
    if (current_job)
        current_job->cleanups = cleanup;
}

void arena_pop_cleanup(ArenaCleanup *cleanup) {
    if (current_job)
        current_job->cleanups = cleanup->outer;
    cleanup->run(cleanup->resource);
}
