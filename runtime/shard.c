/* Sharded launches. The generator has proved which dims can be split and at what multiples, so all
 * that is left is to cut those dims, by name, and make an ordinary launch for each part. */
#include "runtime/shard.h"

#include "runtime/launch.h"

#include <inttypes.h>
#include <stdlib.h>

static ptxloom_range cut(int64_t extent, int parts, int rank, int64_t multiple) {
    int64_t granules = extent / multiple + (extent % multiple != 0);
    int64_t each = granules / parts, larger = granules % parts;
    int64_t first = rank * each + (rank < larger ? rank : larger);
    int64_t next = first + each + (rank < larger);
    int64_t start = first < granules ? first * multiple : extent;
    return (ptxloom_range){start, (next < granules ? next * multiple : extent) - start};
}

ptxloom_status ptxloom_shard_range(int64_t extent, int parts, int rank, int64_t multiple,
                                   ptxloom_range *range) {
    NOT_NULL(range);
    if (extent < 0 || rank < 0 || rank >= parts || multiple < 1)
        return REFUSE("there is no shard with extent = %" PRId64 ", parts = %d, rank = %d and "
                      "multiple = %" PRId64,
                      extent, parts, rank, multiple);
    *range = cut(extent, parts, rank, multiple);
    return PTXLOOM_OK;
}

static ptxloom_status find_split_dim(const ptxloom_kernel *kernel, const char *name,
                                     uint32_t *index) {
    for (*index = 0; *index < kernel->param_count; ++*index) {
        const ptxloom_param *dim = &kernel->params[*index];
        if (dim->kind != PTXLOOM_DIM || strcmp(dim->name, name) != 0)
            continue;
        if (!dim->split_multiple)
            return REFUSE("%s cannot be split: %s", name, dim->split_refusal);
        return PTXLOOM_OK;
    }
    REFUSE("there is no dim `%s` to split; the dims are", name);
    for (uint32_t i = 0; i < kernel->param_count; i++) {
        if (kernel->params[i].kind == PTXLOOM_DIM)
            ptxloom_error_append(" %s", kernel->params[i].name);
    }
    return PTXLOOM_ERROR_ARGUMENT;
}

ptxloom_status ptxloom_split_multiple(const ptxloom_kernel *kernel, const char *dim,
                                      int64_t *multiple) {
    TRY(ptxloom_check_table(kernel));
    NOT_NULL(dim);
    NOT_NULL(multiple);
    uint32_t index;
    TRY(blame(kernel, find_split_dim(kernel, dim, &index)));
    *multiple = kernel->params[index].split_multiple;
    return PTXLOOM_OK;
}

/* Each dim of `x[M * N]` may be one that can be split, but a part of both is no run of x. */
static ptxloom_status check_independent(const Mesh *mesh) {
    const ptxloom_kernel *kernel = mesh->kernel;
    const char *first = kernel->params[mesh->dims[0]].name;
    if (mesh->dims[0] == mesh->dims[1])
        return REFUSE("%s is split twice", first);
    for (const ptxloom_param *tensor = kernel->params;
         tensor < kernel->params + kernel->param_count; tensor++) {
        for (unsigned axis = 0; axis < tensor->rank; axis++) {
            if (ptxloom_slot_uses(kernel, kernel->checks_end, tensor->shape[axis], mesh->dims[0]) &&
                ptxloom_slot_uses(kernel, kernel->checks_end, tensor->shape[axis], mesh->dims[1]))
                return REFUSE("%s and %s cannot both be split: they share a dimension of %s (%s)",
                              first, kernel->params[mesh->dims[1]].name, tensor->name,
                              tensor->declaration);
        }
    }
    return PTXLOOM_OK;
}

ptxloom_status ptxloom_mesh_begin(Mesh *mesh, const ptxloom_sharding *sharding, const Call *whole) {
    *mesh = (Mesh){.kernel = whole->kernel, .sharding = sharding};
    if (!sharding || !sharding->split[0].dim)
        return REFUSE("the sharding names no dim to split");
    int64_t shards = 1;
    for (int i = 0; i < 2 && sharding->split[i].dim; mesh->split_count = ++i) {
        const ptxloom_split *split = &sharding->split[i];
        TRY(find_split_dim(whole->kernel, split->dim, &mesh->dims[i]));
        mesh->extents[i] = (int64_t)whole->slots[mesh->dims[i]];
        if (mesh->extents[i] < 0)
            return REFUSE("the dim %s = %" PRId64 " is negative", split->dim, mesh->extents[i]);
        if (split->parts < 1)
            return REFUSE("%s cannot be split into %d parts", split->dim, split->parts);
        shards *= split->parts;
    }
    if (mesh->split_count == 2)
        TRY(check_independent(mesh));
    if (!sharding->streams || shards > sharding->stream_count)
        return REFUSE("%" PRId64 " shards need a stream each, and the sharding has %d", shards,
                      sharding->streams ? sharding->stream_count : 0);
    mesh->shard_count = (int)shards;
    return PTXLOOM_OK;
}

bool ptxloom_mesh_ranges(const Mesh *mesh, int shard, ptxloom_range *ranges) {
    bool has_work = true;
    for (int i = mesh->split_count - 1; i >= 0; i--) {
        int parts = mesh->sharding->split[i].parts;
        ranges[i] = cut(mesh->extents[i], parts, shard % parts,
                        mesh->kernel->params[mesh->dims[i]].split_multiple);
        has_work &= ranges[i].count > 0;
        shard /= parts;
    }
    return has_work;
}

/* A shard that is not empty. */
typedef struct Shard {
    int number;
    Launch launch;
} Shard;

static ptxloom_status in_shard(const Shard *shard, ptxloom_status status) {
    if (status)
        ptxloom_error_prepend("shard %d: ", shard->number);
    return status;
}

/* After a failure there is nothing to finish or end. */
static ptxloom_status prepare_shard(const Mesh *mesh, Shard *shard, const ptxloom_range *ranges,
                                    const ptxloom_argument *arguments) {
    const ptxloom_kernel *kernel = mesh->kernel;
    Call *call = &shard->launch.call;
    TRY(ptxloom_call_begin(call, kernel, arguments, NULL));
    for (int i = 0; i < mesh->split_count; i++)
        call->slots[mesh->dims[i]] = (uint64_t)ranges[i].count;
    for (uint32_t i = 0; i < kernel->param_count; i++) {
        const void *shards = is_tensor(&kernel->params[i]) ? arguments[i].pointer : NULL;
        if (shards)
            call->slots[i] = (uintptr_t)shard_pointer(shards, shard->number);
    }
    ptxloom_status status =
        ptxloom_prepare_launch(&shard->launch, mesh->sharding->streams[shard->number]);
    if (status)
        ptxloom_call_end(call);
    return in_shard(shard, status);
}

/* A launch's params, and after them its lent buffer. */
static View memory_of(const Shard *shard, uint32_t index) {
    const Call *call = &shard->launch.call;
    return index < call->kernel->param_count ? view_of(call, index) : shard->launch.lent;
}

/* Addresses differ from device to device, and shards run at once. Those of one stream take turns
 * with its lent buffer. */
static ptxloom_status check_shards_apart(const Mesh *mesh, const Shard *writer,
                                         const Shard *other) {
    const ptxloom_stream *streams = mesh->sharding->streams;
    uint32_t count = mesh->kernel->param_count;
    for (uint32_t i = 0; i <= count; i++) {
        View written = memory_of(writer, i);
        if (!written.span || (written.tensor && written.tensor->kind == PTXLOOM_IN))
            continue;
        bool take_turns = i == count && streams[writer->number] == streams[other->number];
        for (uint32_t j = 0; j < count + !take_turns; j++) {
            View theirs = memory_of(other, j);
            if (ptxloom_views_overlap(&written, &theirs))
                return REFUSE(
                    "%s of shard %d, which is written, overlaps %s of shard %d",
                    written.tensor ? written.tensor->name : "the lent scratch", writer->number,
                    theirs.tensor ? theirs.tensor->name : "the lent scratch", other->number);
        }
    }
    return PTXLOOM_OK;
}

static ptxloom_status launch_shards(const Mesh *mesh, const ptxloom_argument *arguments) {
    Shard *shards = malloc((size_t)mesh->shard_count * sizeof *shards), *end = shards;
    if (!shards)
        return ptxloom_fail_host_memory();
    ptxloom_status status = PTXLOOM_OK;
    for (int number = 0; !status && number < mesh->shard_count; number++) {
        ptxloom_range ranges[2];
        if (!ptxloom_mesh_ranges(mesh, number, ranges))
            continue;
        end->number = number;
        status = prepare_shard(mesh, end, ranges, arguments);
        end += !status;
    }
    for (const Shard *writer = shards; writer < end; writer++) {
        for (const Shard *other = shards; !status && other < end; other++)
            status = other == writer ? PTXLOOM_OK : check_shards_apart(mesh, writer, other);
    }
    for (Shard *shard = shards; shard < end; shard++) {
        ptxloom_status finished =
            ptxloom_finish_launch(&shard->launch, mesh->sharding->streams[shard->number], status);
        status = status ? status : in_shard(shard, finished);
        ptxloom_call_end(&shard->launch.call);
    }
    free(shards);
    return status;
}

ptxloom_status ptxloom_launch_sharded(const ptxloom_kernel *kernel,
                                      const ptxloom_sharding *sharding,
                                      const ptxloom_argument *arguments, size_t count) {
    TRY(ptxloom_check_count(kernel, arguments, count));
    Call call;
    Mesh mesh;
    TRY(ptxloom_call_begin(&call, kernel, arguments, NULL));
    ptxloom_status status = ptxloom_mesh_begin(&mesh, sharding, &call);
    ptxloom_call_end(&call);
    return blame(kernel, status ? status : launch_shards(&mesh, arguments));
}
