/* The special registers that stay the same while a thread runs. */
#include "verifier/emulator/machine/machine.h"

#define SPECIAL_REGISTERS(X)                                                                \
    X(TID, "%tid", thread / stride(launch->block, axis) % launch->block[axis])              \
    X(NTID, "%ntid", launch->block[axis])                                                   \
    X(CTAID, "%ctaid", block->id[axis])                                                     \
    X(NCTAID, "%nctaid", launch->grid[axis])                                                \
    X(CLUSTERID, "%clusterid", warp->cluster->id[axis])                                     \
    X(NCLUSTERID, "%nclusterid", launch->grid[axis] / launch->cluster[axis])                \
    X(CLUSTER_CTAID, "%cluster_ctaid", block->id[axis] % launch->cluster[axis])             \
    X(CLUSTER_NCTAID, "%cluster_nctaid", launch->cluster[axis])                             \
    X(LANEID, "%laneid", lane)                                                              \
    X(WARPID, "%warpid", (uint32_t)warp->index)                                             \
    X(NWARPID, "%nwarpid", (uint32_t)launch->model->threads_per_multiprocessor / WARP_SIZE) \
    X(SMID, "%smid", block->id[0] % (uint32_t)launch->model->multiprocessors)               \
    X(NSMID, "%nsmid", (uint32_t)launch->model->multiprocessors)                            \
    X(GRIDID, "%gridid", 1)                                                                 \
    X(EXPLICIT_CLUSTER, "%is_explicit_cluster", launch->has_clusters)                       \
    X(CTARANK, "%cluster_ctarank", (uint32_t)block->rank)                                   \
    X(NCTARANK, "%cluster_nctarank", (uint32_t)warp->cluster->block_count)                  \
    X(LANEMASK_EQ, "%lanemask_eq", 1U << lane)                                              \
    X(LANEMASK_LT, "%lanemask_lt", (1U << lane) - 1)                                        \
    X(LANEMASK_LE, "%lanemask_le", (2U << lane) - 1)                                        \
    X(LANEMASK_GE, "%lanemask_ge", -(1U << lane))                                           \
    X(LANEMASK_GT, "%lanemask_gt", -(2U << lane))                                           \
    X(DYNAMIC_SHARED, "%dynamic_smem_size", launch->dynamic_shared_bytes)                   \
    X(RESERVED_BEGIN, "%reserved_smem_offset_begin", reserved)                              \
    X(RESERVED_0, "%reserved_smem_offset_0", reserved)                                      \
    X(RESERVED_1, "%reserved_smem_offset_1", reserved)                                      \
    X(RESERVED_END, "%reserved_smem_offset_end", reserved + RESERVED_SHARED_BYTES)          \
    X(RESERVED_CAP, "%reserved_smem_offset_cap", RESERVED_SHARED_BYTES)                     \
    X(TOTAL_SHARED, "%total_smem_size", warp->cluster->shared_end - warp->cluster->shared_start)

enum {
#define X(kind, name, value) SPECIAL_##kind,
    SPECIAL_REGISTERS(X)
#undef X
};

bool special_register_named(const char *name, SpecialRegister *special) {
    static const char *const names[] = {
#define X(kind, name, value) name,
        SPECIAL_REGISTERS(X)
#undef X
    };
    size_t length = strcspn(name, ".");
    for (int kind = 0; kind < COUNT_OF(names); kind++) {
        if (strncmp(names[kind], name, length) != 0 || names[kind][length])
            continue;
        special->kind = kind;
        special->axis = name[length] ? name[length + 1] - 'x' : 0;
        return special->axis >= 0 && (name[length] != 0) == (kind < SPECIAL_LANEID);
    }
    return false;
}

static uint32_t stride(const uint32_t extents[3], int axis) {
    return (axis > 0 ? extents[0] : 1) * (axis > 1 ? extents[1] : 1);
}

void special_register_fill(Warp *warp, const SpecialRegister *special) {
    const Launch *launch = warp->cluster->launch;
    const Block *block = warp->block;
    uint32_t *values = warp->registers[special->slot].at;
    uint32_t reserved = (uint32_t)block->rank << RANK_SHIFT | warp->cluster->reserved_start;
    int axis = special->axis;
    switch (special->kind) {
#define X(kind, name, value)                                                                  \
    case SPECIAL_##kind:                                                                      \
        for (uint32_t lane = 0, thread = (uint32_t)warp->index * WARP_SIZE; lane < WARP_SIZE; \
             lane++, thread++)                                                                \
            values[lane] = (value);                                                           \
        break;
        SPECIAL_REGISTERS(X)
#undef X
    default: break;
    }
}

void cluster_position(const Launch *launch, uint64_t number, uint32_t position[3]) {
    for (int axis = 0; axis < 3; axis++) {
        uint32_t extent = launch->grid[axis] / launch->cluster[axis];
        position[axis] = (uint32_t)(number % extent);
        number /= extent;
    }
}
