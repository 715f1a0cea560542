/* Launches are timed in batches between two events, since one alone is too short to time. A first
 * launch loads the code, a second sizes the batches, and then the device works for a while so that
 * its clocks have settled. The result is the median batch. */
#include "generator/perf/timing.h"

#include <stdlib.h>

enum { BATCHES = 21, WARM_BATCHES = 20, LARGEST_BATCH = 1000, MOST_BUFFERS = 32768 };
enum { L2_SIZE_ATTRIBUTE = 38, ALIGNMENT = 256 };

static const double batch_seconds = 5e-3, longest_seconds = 2, most_bytes = 0x1p32;

typedef struct Timer {
    ptxloom_event start, end;
    Enqueue *enqueue;
    void *context;
    int enqueued;
} Timer;

static bool time_batch(Timer *timer, int size, double *seconds) {
    float milliseconds = 0;
    /* One piece goes ahead, so that the device is not waiting for the host when timing starts. */
    bool fine = timer->enqueue(timer->context, timer->enqueued++) &&
                !ptxloom_event_record(NULL, timer->start);
    for (int i = 0; fine && i < size; i++)
        fine = timer->enqueue(timer->context, timer->enqueued++);
    fine = fine && !ptxloom_event_record(NULL, timer->end) &&
           !ptxloom_event_synchronize(timer->end) &&
           !ptxloom_event_elapsed(timer->start, timer->end, &milliseconds);
    *seconds = fmax(milliseconds * 1e-3 / size, 1e-9);
    return fine;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static bool time_batches(Timer *timer, bool briefly, Timing *timing) {
    double one, seconds[BATCHES];
    if (!time_batch(timer, 1, &one))
        return false;
    int size = briefly ? 1 : (int)fmin(ceil(batch_seconds / one), LARGEST_BATCH);
    int affordable =
        briefly ? 1 : (int)fmin(fmax(longest_seconds / (one * (size + 1)), 3), BATCHES);
    int warm = affordable < BATCHES ? 0 : WARM_BATCHES;
    for (int i = -warm; i < affordable; i++)
        if (!time_batch(timer, size, &seconds[i < 0 ? 0 : i]))
            return false;
    qsort(seconds, (size_t)affordable, sizeof *seconds, compare_doubles);
    *timing = (Timing){seconds[affordable / 2],
                       seconds[0],
                       seconds[affordable - 1],
                       affordable,
                       size,
                       .buffers = 1};
    return true;
}

const char *time_work(Arena *arena, const ptxloom_device_info *device, Enqueue *enqueue,
                      void *context, Timing *timing) {
    Timer timer = {.enqueue = enqueue, .context = context};
    bool fine = !ptxloom_event_create(&timer.start) && !ptxloom_event_create(&timer.end) &&
                time_batches(&timer, device->emulated, timing);
    const char *error = fine ? NULL : string_copy(arena, ptxloom_last_error());
    if (timer.start)
        ptxloom_event_destroy(timer.start);
    if (timer.end)
        ptxloom_event_destroy(timer.end);
    return error;
}

typedef struct Rotation {
    const Launch *launch;
    int count;
    ptxloom_argument *arguments; /* a launch's for each set */
    VEC(void *) allocations;
} Rotation;

static double cache_bytes(void) {
    typedef int GetAttribute(int *value, int attribute, int device);
    GetAttribute *get = (GetAttribute *)ptxloom_driver_function("cuDeviceGetAttribute");
    int device = 0, bytes = 0;
    bool known = get && !ptxloom_get_device(&device) && !get(&bytes, L2_SIZE_ATTRIBUTE, device);
    return known ? bytes : 0;
}

/* What counts is the bytes that a launch touches, which for a lookup are few of its table's. */
static int sets_needed(const Launch *launch, const Work *work) {
    if (launch->runnable->device->emulated)
        return 3;
    double held = 1;
    for (int i = 0; i < launch->count; i++)
        held += (double)launch->operands[i].stored.size;
    double sets = ceil(3 * cache_bytes() / fmax(work->bytes, 1));
    return (int)fmax(1, fmin(fmin(sets, most_bytes / held), MOST_BUFFERS));
}

/* Gives each set an argument: for a tensor its own copy, all in one allocation. The sets share a
 * table of pointers. */
static bool spread_argument(Rotation *rotation, int index) {
    const Launch *launch = rotation->launch;
    size_t size = (size_t)launch->operands[index].stored.size;
    size_t pitch = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    size_t total = pitch * (size_t)rotation->count;
    for (int set = 0; set < rotation->count; set++)
        rotation->arguments[set * launch->count + index] = launch->packed[index];
    if (!size || rotation->count == 1 || launch->operands[index].table ||
        !launch->packed[index].pointer)
        return true;
    void *allocation = NULL;
    if (ptxloom_malloc(&allocation, total))
        return false;
    VEC_PUSH(launch->arena, &rotation->allocations, allocation);
    char *copies = allocation;
    for (int set = 0; set < rotation->count; set++)
        rotation->arguments[set * launch->count + index].pointer = copies + (size_t)set * pitch;
    bool fine = !ptxloom_copy(NULL, copies, launch->packed[index].pointer, size);
    for (size_t done = pitch; fine && done < total; done *= 2)
        fine =
            !ptxloom_copy(NULL, copies + done, copies, done < total - done ? done : total - done);
    return fine;
}

static bool enqueue_launch(void *context, int n) {
    const Rotation *rotation = context;
    const Launch *launch = rotation->launch;
    return !ptxloom_launch(launch->runnable->table, NULL,
                           &rotation->arguments[n % rotation->count * launch->count],
                           (size_t)launch->count);
}

const char *time_launch(const Launch *launch, const Work *work, Timing *timing) {
    Arena *arena = launch->arena;
    int sets = sets_needed(launch, work);
    Rotation rotation = {launch, sets,
                         .arguments = NEW_ARRAY(arena, ptxloom_argument, sets * launch->count)};
    bool fine = true;
    for (int i = 0; fine && i < launch->count; i++)
        fine = spread_argument(&rotation, i);
    const char *error =
        fine ? time_work(arena, launch->runnable->device, enqueue_launch, &rotation, timing)
             : string_copy(arena, ptxloom_last_error());
    timing->buffers = sets;
    timing->cached = sets * work->bytes < 2 * cache_bytes();
    FOR_EACH (void *, allocation, rotation.allocations)
        ptxloom_free(*allocation);
    return error;
}
