/* The list of live objects, which is what makes a stale or foreign handle an error, not a crash. */
#include "verifier/emulator/driver/driver.h"

#include <stdlib.h>

static void *need_host_memory(size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
    return memory;
}

void *new_object(Kind kind, size_t bytes, Context *context, void (*release)(Object *object)) {
    if (driver.object_count == driver.object_capacity) {
        size_t capacity = 2 * driver.object_count + 16;
        Object **objects = (Object **)need_host_memory(capacity * sizeof(Object *));
        for (size_t i = 0; i < driver.object_count; i++)
            objects[i] = driver.objects[i];
        free((void *)driver.objects);
        driver.objects = objects;
        driver.object_capacity = capacity;
    }
    Object *object = need_host_memory(bytes);
    *object = (Object){kind, ++driver.last_id, context, release};
    return driver.objects[driver.object_count++] = object;
}

/* Releasing one object may destroy others, so it leaves the list first. */
void destroy_object(Object *object) {
    for (size_t i = 0; i < driver.object_count; i++)
        if (driver.objects[i] == object)
            driver.objects[i] = driver.objects[--driver.object_count];
    if (object->release)
        object->release(object);
    free(object);
}

void *find_object(const void *handle, Kind kind) {
    for (size_t i = 0; i < driver.object_count; i++)
        if (driver.objects[i] == handle)
            return driver.objects[i]->kind == kind ? driver.objects[i] : NULL;
    return NULL;
}

void *need_object(const void *handle, Kind kind) {
    static const char *const names[] = {"context",  "stream",      "event", "module",
                                        "function", "memory pool", "graph", "instantiated graph"};
    void *object = find_object(handle, kind);
    CUresult code = kind == KIND_CONTEXT ? CUDA_ERROR_INVALID_CONTEXT
                    : kind >= KIND_POOL  ? CUDA_ERROR_INVALID_VALUE
                                         : CUDA_ERROR_INVALID_HANDLE;
    if (!object)
        refuse(code, "%p is not a live %s", handle, names[kind]);
    return object;
}

Object *object_with_id(uint64_t id) {
    for (size_t i = 0; i < driver.object_count; i++)
        if (driver.objects[i]->id == id)
            return driver.objects[i];
    return NULL;
}

void *next_object(Kind kind, size_t *position) {
    while (*position < driver.object_count)
        if (driver.objects[(*position)++]->kind == kind)
            return driver.objects[*position - 1];
    return NULL;
}
