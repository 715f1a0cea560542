/* Moves a tensor between the host and its shards.
 *
 * The table already says what a tensor's shape is for any dims. Under a shard's own extents that
 * gives the shard's shape and strides; under its starts it gives
 * where the shard begins in the whole. A shard goes to or from its device in one copy, through a
 * staging buffer unless it is one run of the whole. */
#include "runtime/context.h"
#include "runtime/shard.h"
#include "runtime/unstored.h"

#include <stdlib.h>

enum { MOST_RANK = 32 };

/* One shard of the tensor. Strides and offsets are in bytes. */
typedef struct Piece {
    const ptxloom_param *tensor;
    unsigned rank;
    uint64_t extents[MOST_RANK], strides[MOST_RANK], host_strides[MOST_RANK];
    uint64_t element_bytes, host_offset, bytes;
    bool is_copy; /* an earlier shard holds the same elements */
    ptxloom_stream stream;
} Piece;

typedef struct Job {
    Call call;
    Mesh mesh;
    uint32_t index;
    const ptxloom_param *tensor;
    uint64_t host_strides[MOST_RANK];
} Job;

static ptxloom_status find_tensor(Job *job, const char *name) {
    const ptxloom_kernel *kernel = job->call.kernel;
    for (job->index = 0; name && job->index < kernel->param_count; job->index++) {
        job->tensor = &kernel->params[job->index];
        if (is_tensor(job->tensor) && strcmp(job->tensor->name, name) == 0)
            return job->tensor->rank <= MOST_RANK
                       ? PTXLOOM_OK
                       : REFUSE("%s has over %d dimensions", name, MOST_RANK);
    }
    REFUSE("there is no tensor `%s`", name ? name : "(null)");
    return PTXLOOM_ERROR_ARGUMENT;
}

/* Works out the shapes under these values of the split dims, whatever `require` says of them. */
static const uint64_t *shapes_under(Job *job, const ptxloom_range *ranges, bool starts) {
    const ptxloom_kernel *kernel = job->call.kernel;
    for (int i = 0; i < job->mesh.split_count; i++)
        job->call.slots[job->mesh.dims[i]] = (uint64_t)(starts ? ranges[i].start : ranges[i].count);
    for (uint32_t step = 0; step < kernel->checks_end; step++)
        step = ptxloom_run_steps(kernel->steps, step, kernel->checks_end, job->call.slots);
    return job->call.slots;
}

static bool has_split(const Job *job, unsigned axis, int split) {
    const ptxloom_kernel *kernel = job->call.kernel;
    return split < job->mesh.split_count &&
           ptxloom_slot_uses(kernel, kernel->checks_end, job->tensor->shape[axis],
                             job->mesh.dims[split]);
}

static ptxloom_status find_piece(Job *job, int shard, Piece *piece) {
    const ptxloom_param *tensor = job->tensor;
    uint64_t element = (uint64_t)tensor->element_bytes;
    *piece = (Piece){.tensor = tensor,
                     .rank = tensor->rank,
                     .element_bytes = element,
                     .stream = job->mesh.sharding->streams[shard]};
    ptxloom_range ranges[2] = {{0}};
    if (!ptxloom_mesh_ranges(&job->mesh, shard, ranges))
        return PTXLOOM_OK;
    const uint64_t *slots = shapes_under(job, ranges, true);
    bool sharded[2] = {false, false};
    for (unsigned axis = 0; axis < tensor->rank; axis++) {
        for (int split = 0; split < 2; split++) {
            if (has_split(job, axis, split)) {
                piece->host_offset += slots[tensor->shape[axis]] * job->host_strides[axis];
                sharded[split] = true;
            }
        }
    }
    piece->is_copy = (!sharded[0] && ranges[0].start) || (!sharded[1] && ranges[1].start);

    shapes_under(job, ranges, false);
    TRY(ptxloom_call_check(&job->call));
    TRY(ptxloom_call_span(&job->call, job->index, &piece->bytes));
    for (unsigned axis = 0; axis < tensor->rank; axis++) {
        piece->extents[axis] = slots[tensor->shape[axis]];
        piece->strides[axis] = slots[tensor->shape[tensor->rank + axis]] * element;
        piece->host_strides[axis] = job->host_strides[axis];
    }
    return PTXLOOM_OK;
}

static ptxloom_status begin_job(Job *job, const ptxloom_sharded_tensor *tensor) {
    TRY(find_tensor(job, tensor->name));
    if (ptxloom_find_extra(job->tensor->extras, PTXLOOM_EXTRA_POINTERS))
        return REFUSE("%s is a table of pointers; make each shard's own, on its device",
                      tensor->name);
    TRY(ptxloom_mesh_begin(&job->mesh, tensor->sharding, &job->call));
    const ptxloom_range whole[2] = {{0, job->mesh.extents[0]}, {0, job->mesh.extents[1]}};
    const uint64_t *slots = shapes_under(job, whole, false);
    const ptxloom_param *param = job->tensor;
    for (unsigned axis = 0; axis < param->rank; axis++)
        job->host_strides[axis] =
            slots[param->shape[param->rank + axis]] * (uint64_t)param->element_bytes;
    uint64_t bytes;
    return ptxloom_call_span(&job->call, job->index, &bytes);
}

/* What a visit works on; each uses the members that it needs. */
typedef struct Visit {
    void *shards;
    char *host;
    int wanted;
    size_t bytes;
    bool found;
} Visit;

typedef ptxloom_status Visitor(const Piece *piece, int shard, Visit *visit);

static ptxloom_status visit_pieces(const ptxloom_sharded_tensor *tensor, Visitor *visitor,
                                   Visit *visit) {
    Job job;
    TRY(ptxloom_call_begin_with_dims(&job.call, tensor->kernel, tensor->dims, tensor->dim_count));
    ptxloom_status status = begin_job(&job, tensor);
    for (int shard = 0; !status && shard < job.mesh.shard_count; shard++) {
        Piece piece;
        status = find_piece(&job, shard, &piece);
        status = status ? status : visitor(&piece, shard, visit);
        if (status)
            ptxloom_error_prepend("shard %d of %s: ", shard, tensor->name);
    }
    ptxloom_call_end(&job.call);
    return blame(tensor->kernel, status);
}

/* ---- Sizes and memory ---- */

static ptxloom_status measure(const Piece *piece, int shard, Visit *visit) {
    if (shard == visit->wanted) {
        visit->bytes = piece->bytes;
        visit->found = true;
    }
    return PTXLOOM_OK;
}

ptxloom_status ptxloom_shard_bytes(const ptxloom_sharded_tensor *tensor, int shard, size_t *bytes) {
    NOT_NULL(tensor);
    NOT_NULL(bytes);
    Visit visit = {.wanted = shard};
    TRY(visit_pieces(tensor, measure, &visit));
    *bytes = visit.bytes;
    return visit.found ? PTXLOOM_OK : REFUSE("the sharding has no shard %d", shard);
}

static ptxloom_status allocate(const Piece *piece, int shard, Visit *visit) {
    Scope scope;
    void *device;
    TRY(ptxloom_enter(&scope, piece->stream));
    TRY(leave(&scope, ptxloom_malloc(&device, piece->bytes)));
    set_shard_pointer(visit->shards, shard, device);
    visit->wanted = shard + 1;
    return ptxloom_mark_shard(piece->tensor, piece->stream, device, piece->bytes);
}

static ptxloom_status release(ptxloom_stream stream, void *shards, int shard) {
    Scope scope;
    TRY(ptxloom_enter(&scope, stream));
    TRY(leave(&scope, ptxloom_free(shard_pointer(shards, shard))));
    set_shard_pointer(shards, shard, NULL);
    return PTXLOOM_OK;
}

static ptxloom_status release_piece(const Piece *piece, int shard, Visit *visit) {
    return release(piece->stream, visit->shards, shard);
}

ptxloom_status ptxloom_shards_malloc(const ptxloom_sharded_tensor *tensor, void *shards) {
    NOT_NULL(tensor);
    NOT_NULL(shards);
    Visit visit = {.shards = shards};
    ptxloom_status status = visit_pieces(tensor, allocate, &visit);
    for (int shard = 0; status && shard < visit.wanted; shard++)
        release(tensor->sharding->streams[shard], shards, shard);
    return status;
}

ptxloom_status ptxloom_shards_free(const ptxloom_sharded_tensor *tensor, void *shards) {
    NOT_NULL(tensor);
    NOT_NULL(shards);
    return visit_pieces(tensor, release_piece, &(Visit){.shards = shards});
}

/* ---- Copies ---- */

/* The dimensions from the returned one on make one run of `*bytes` on both sides. */
static unsigned find_run(const Piece *piece, uint64_t *bytes) {
    unsigned axis = piece->rank;
    for (*bytes = piece->element_bytes; axis; *bytes *= piece->extents[--axis]) {
        bool packed = piece->strides[axis - 1] == *bytes && piece->host_strides[axis - 1] == *bytes;
        if (!packed && piece->extents[axis - 1] != 1)
            break;
    }
    return axis;
}

typedef enum Direction { TO_SHARD, TO_HOST, STORED_TO_HOST } Direction;

static ptxloom_status copy_runs(const Piece *piece, char *staged, char *host, Direction direction) {
    uint64_t bytes, at[MOST_RANK] = {0};
    unsigned outer = find_run(piece, &bytes), axis;
    do {
        uint64_t in_shard = 0, in_host = 0;
        for (axis = 0; axis < outer; axis++) {
            in_shard += at[axis] * piece->strides[axis];
            in_host += at[axis] * piece->host_strides[axis];
        }
        if (direction == STORED_TO_HOST)
            TRY(ptxloom_copy_stored(piece->tensor, host + in_host, staged + in_shard, bytes));
        else if (direction == TO_HOST)
            memcpy(host + in_host, staged + in_shard, bytes);
        else
            memcpy(staged + in_shard, host + in_host, bytes);
        while (axis && ++at[axis - 1] == piece->extents[axis - 1])
            at[--axis] = 0;
    } while (axis);
    return PTXLOOM_OK;
}

/* Other views may lie between a strided shard's elements, so a scatter reads them first. */
static ptxloom_status transfer(const Piece *piece, void *device, char *host, Direction direction) {
    bool to_host = direction != TO_SHARD;
    if (!piece->bytes)
        return PTXLOOM_OK;
    NOT_NULL(host);
    host += piece->host_offset;
    uint64_t run, packed = piece->element_bytes;
    if (find_run(piece, &run) == 0 && direction != STORED_TO_HOST)
        return to_host ? ptxloom_download(piece->stream, host, device, run)
                       : ptxloom_upload(piece->stream, device, host, run);
    for (unsigned axis = 0; axis < piece->rank; axis++)
        packed *= piece->extents[axis];
    char *staged = malloc(piece->bytes);
    if (!staged)
        return ptxloom_fail_host_memory();
    ptxloom_status status = PTXLOOM_OK;
    if (to_host || packed != piece->bytes)
        status = ptxloom_download(piece->stream, staged, device, piece->bytes);
    if (!status)
        status = copy_runs(piece, staged, host, direction);
    if (!status && !to_host)
        status = ptxloom_upload(piece->stream, device, staged, piece->bytes);
    free(staged);
    return status;
}

static ptxloom_status scatter_piece(const Piece *piece, int shard, Visit *visit) {
    void *device = shard_pointer(visit->shards, shard);
    TRY(transfer(piece, device, visit->host, TO_SHARD));
    ptxloom_forget_marked(device);
    return PTXLOOM_OK;
}

static ptxloom_status gather_piece(const Piece *piece, int shard, Visit *visit) {
    if (piece->is_copy)
        return PTXLOOM_OK;
    void *device = shard_pointer(visit->shards, shard);
    return transfer(piece, device, visit->host,
                    ptxloom_is_marked(device) ? STORED_TO_HOST : TO_HOST);
}

ptxloom_status ptxloom_scatter(const ptxloom_sharded_tensor *tensor, const void *shards,
                               const void *host) {
    NOT_NULL(tensor);
    NOT_NULL(shards);
    return visit_pieces(tensor, scatter_piece, &(Visit){(void *)shards, .host = (char *)host});
}

ptxloom_status ptxloom_gather(const ptxloom_sharded_tensor *tensor, void *host,
                              const void *shards) {
    NOT_NULL(tensor);
    NOT_NULL(shards);
    return visit_pieces(tensor, gather_piece, &(Visit){(void *)shards, .host = host});
}
