/* Kernels' attributes, and launches, which are refused where the real driver refuses them. */
#include "verifier/emulator/driver/driver.h"

#include "verifier/emulator/execution/execution.h"

enum { REGISTERS_PER_MULTIPROCESSOR = 65536, PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16 };
enum { EXTRA_END, EXTRA_BUFFER, EXTRA_BUFFER_BYTES };

static double product_of(const uint32_t extents[3]) {
    return (double)extents[0] * extents[1] * extents[2];
}

static int most_threads(const Program *program) {
    const PtxFunction *entry = program->entry;
    const int *stated = entry->required_threads[0] ? entry->required_threads : entry->max_threads;
    double most = (double)stated[0] * stated[1] * stated[2];
    return most > 0 && most < MAX_BLOCK_THREADS ? (int)most : MAX_BLOCK_THREADS;
}

/* Without ptxas, the count is only what the kernel says of itself. */
static int registers_of(const Program *program) {
    return program->entry->max_registers ? program->entry->max_registers : 32;
}

void api_cuFuncGetAttribute(int *value, int which, CUfunction function) {
    need_object(function, KIND_FUNCTION);
    NEED(value);
    const Program *program = function->program;
    const int attributes[16] = {
        most_threads(program),
        program->static_shared_bytes,
        0, /* constant memory */
        program->frame_bytes,
        registers_of(program),
        function->target,
        driver.model->capability,
        [CU_FUNC_MAX_DYNAMIC_SHARED] = function->most_dynamic_shared,
        -1, /* no preference between cache and shared memory */
        program->entry->explicit_cluster,
        [CU_FUNC_CLUSTER_WIDTH] = (int)function->cluster[0],
        (int)function->cluster[1],
        (int)function->cluster[2],
        [CU_FUNC_NON_PORTABLE_CLUSTER] = function->allows_large_clusters,
    };
    if (which < 0 || which >= COUNT_OF(attributes))
        refuse(CUDA_ERROR_INVALID_VALUE, "there is no function attribute %d", which);
    *value = attributes[which];
}

void api_cuFuncSetAttribute(CUfunction function, int which, int value) {
    enum { CARVEOUT = 9, SCHEDULING_POLICY = 15 };
    need_object(function, KIND_FUNCTION);
    int spare = driver.model->shared_kib * 1024 - function->program->static_shared_bytes;
    if (which == CU_FUNC_MAX_DYNAMIC_SHARED && (value < 0 || value > spare))
        refuse(CUDA_ERROR_INVALID_VALUE,
               "%d bytes of dynamic shared memory were asked for, but %s has %d to give", value,
               driver.model->name, spare);
    if (which == CU_FUNC_MAX_DYNAMIC_SHARED)
        function->most_dynamic_shared = value;
    else if (which == CU_FUNC_NON_PORTABLE_CLUSTER)
        function->allows_large_clusters = value;
    else if (which >= CU_FUNC_CLUSTER_WIDTH && which < CU_FUNC_CLUSTER_WIDTH + 3 && value >= 0)
        function->cluster[which - CU_FUNC_CLUSTER_WIDTH] = (uint32_t)value;
    else if (which != CARVEOUT && which != SCHEDULING_POLICY)
        refuse(CUDA_ERROR_INVALID_VALUE, "the function attribute %d cannot be set to %d", which,
               value);
}

void api_cuFuncGetName(const char **name, CUfunction function) {
    need_object(function, KIND_FUNCTION);
    NEED(name);
    *name = function->program->entry->name;
}

void api_cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes) {
    need_object(function, KIND_FUNCTION);
    NEED(offset);
    const Program *program = function->program;
    if (index >= (size_t)program->parameters.count)
        refuse(CUDA_ERROR_INVALID_VALUE, "the kernel has only %d parameters",
               program->parameters.count);
    *offset = (size_t)program->parameters.items[index].offset;
    if (bytes)
        *bytes = (size_t)program->parameters.items[index].bytes;
}

void api_cuFuncSetCacheConfig(CUfunction function, int preference) {
    (void)preference;
    need_object(function, KIND_FUNCTION);
}

static int least(int a, int b) {
    return a < b ? a : b;
}

void api_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
    need_object(function, KIND_FUNCTION);
    NEED(blocks);
    if (threads < 1)
        refuse(CUDA_ERROR_INVALID_VALUE, "a block cannot have %d threads", threads);
    const Model *model = driver.model;
    *blocks = 0;
    if (threads > most_threads(function->program) ||
        shared_bytes > (size_t)function->most_dynamic_shared)
        return;
    int whole = (threads + WARP_SIZE - 1) / WARP_SIZE * WARP_SIZE;
    int reserved = reserved_shared_bytes(model);
    int shared = function->program->static_shared_bytes + (int)shared_bytes + reserved;
    *blocks =
        least(least(model->blocks_per_multiprocessor, model->threads_per_multiprocessor / whole),
              least((model->shared_kib * 1024 + reserved) / (shared ? shared : 1),
                    REGISTERS_PER_MULTIPROCESSOR / whole / registers_of(function->program)));
}

/* The largest of the blocks that keep most threads resident, and how many of those fill the device.
 */
void api_cuOccupancyMaxPotentialBlockSize(int *blocks, int *threads, CUfunction function,
                                          CUsharedBytesFn *shared_for, size_t shared_bytes,
                                          int limit) {
    need_object(function, KIND_FUNCTION);
    NEED(blocks);
    NEED(threads);
    if (limit < 0)
        refuse(CUDA_ERROR_INVALID_VALUE, "a block cannot be limited to %d threads", limit);
    int resident = 0, each;
    *threads = 0;
    for (int size = least(limit ? limit : MAX_BLOCK_THREADS, most_threads(function->program));
         size > 0; size = (size - 1) / WARP_SIZE * WARP_SIZE) {
        api_cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &each, function, size, shared_for ? shared_for(size) : shared_bytes);
        if (each * size > resident * *threads) {
            resident = each;
            *threads = size;
        }
    }
    *blocks = resident * driver.model->multiprocessors;
}

/* ---- Launches */

static void check_block(const Launch *launch) {
    static const uint32_t limits[3] = {1024, 1024, 64};
    const uint32_t *block = launch->block;
    const int *required = launch->program->entry->required_threads;
    for (int axis = 0; axis < 3; axis++) {
        if (!block[axis] || block[axis] > limits[axis] ||
            product_of(block) > most_threads(launch->program))
            refuse(CUDA_ERROR_INVALID_VALUE,
                   "a block of (%u, %u, %u) is empty, or beyond (1024, 1024, 64) or the kernel's "
                   "%d threads",
                   block[0], block[1], block[2], most_threads(launch->program));
        if (required[0] && block[axis] != (uint32_t)required[axis])
            refuse(CUDA_ERROR_INVALID_VALUE,
                   "the kernel requires a block of (%d, %d, %d), not (%u, %u, %u)", required[0],
                   required[1], required[2], block[0], block[1], block[2]);
    }
    if (product_of(block) * registers_of(launch->program) > REGISTERS_PER_MULTIPROCESSOR)
        refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "%.0f threads of %d registers do not fit",
               product_of(block), registers_of(launch->program));
}

static void check_grid(const Launch *launch) {
    static const uint32_t limits[3] = {INT32_MAX, 65535, 65535};
    const uint32_t *grid = launch->grid, *cluster = launch->cluster;
    for (int axis = 0; axis < 3; axis++) {
        if (!grid[axis] || grid[axis] > limits[axis])
            refuse(CUDA_ERROR_INVALID_VALUE,
                   "a grid of (%u, %u, %u) is empty, or beyond (2147483647, 65535, 65535)", grid[0],
                   grid[1], grid[2]);
        if (grid[axis] % cluster[axis])
            refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                   "clusters of (%u, %u, %u) do not divide the grid (%u, %u, %u)", cluster[0],
                   cluster[1], cluster[2], grid[0], grid[1], grid[2]);
    }
}

static void choose_cluster(Launch *launch, const Function *function, const CUlaunchConfig *config) {
    const uint32_t *required = function->cluster[0] ? function->cluster : NULL, *chosen = required;
    for (unsigned i = 0; config->attributes && i < config->attribute_count; i++) {
        const CUlaunchAttribute *attribute = &config->attributes[i];
        if (attribute->id == CU_LAUNCH_CLUSTER_DIMENSION)
            chosen = attribute->value;
        if (attribute->id == CU_LAUNCH_COOPERATIVE && attribute->value[0])
            refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no cooperative launches");
    }
    for (int axis = 0; axis < 3; axis++)
        launch->cluster[axis] = chosen ? chosen[axis] : 1;
    launch->has_clusters = chosen != NULL;
    double size = product_of(launch->cluster);
    int largest = driver.model->capability < 90     ? 1
                  : function->allows_large_clusters ? LARGEST_CLUSTER
                                                    : PORTABLE_CLUSTER;
    int stated = function->program->entry->max_cluster_rank;
    largest = stated ? least(largest, stated) : largest;
    if (size < 1 || size > largest)
        refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "a cluster of %.0f blocks is not from 1 to %d%s",
               size, largest,
               largest == PORTABLE_CLUSTER && !stated
                   ? "; CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED allows more"
                   : "");
    if (required ? memcmp(required, launch->cluster, sizeof launch->cluster) != 0
                 : !chosen && function->program->entry->explicit_cluster)
        refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
               "the launch does not have the cluster that the kernel requires");
}

void api_cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *config) {
    NEED(config);
    Launch launch;
    api_cuOccupancyMaxActiveBlocksPerMultiprocessor(
        clusters, function, (int)(config->block[0] * config->block[1] * config->block[2]),
        config->shared_bytes);
    choose_cluster(&launch, function, config);
    int groups = driver.model->multiprocessors / (int)product_of(launch.cluster);
    *clusters *= groups ? groups : 1;
}

static void pack_extra(const Program *program, uint8_t *parameters, void **extra) {
    const void *buffer = NULL;
    const size_t *bytes = NULL;
    for (; (uintptr_t)extra[0] != EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] == EXTRA_BUFFER)
            buffer = extra[1];
        else if ((uintptr_t)extra[0] == EXTRA_BUFFER_BYTES)
            bytes = extra[1];
        else
            refuse(CUDA_ERROR_INVALID_VALUE, "'extra' has an unknown key");
    }
    if (!buffer || !bytes || *bytes < (size_t)program->parameter_bytes)
        refuse(CUDA_ERROR_INVALID_VALUE, "the kernel needs %d bytes of parameters",
               program->parameter_bytes);
    memcpy(parameters, buffer, (size_t)program->parameter_bytes);
}

static void pack_parameters(const Program *program, uint8_t *parameters, void **arguments,
                            void **extra) {
    if (!program->parameters.count)
        return;
    if (!arguments == !extra)
        refuse(CUDA_ERROR_INVALID_VALUE,
               "a kernel's parameters come in one of 'kernelParams' and 'extra'");
    if (extra) {
        pack_extra(program, parameters, extra);
        return;
    }
    memset(parameters, 0, (size_t)program->parameter_bytes);
    for (int i = 0; i < program->parameters.count; i++) {
        if (!arguments[i])
            refuse(CUDA_ERROR_INVALID_VALUE, "the pointer to parameter %d is null", i);
        Parameter parameter = program->parameters.items[i];
        memcpy(parameters + parameter.offset, arguments[i], (size_t)parameter.bytes);
    }
}

static void run_kernel(const Work *work, Context *context) {
    if (context->fault.code)
        return;
    Launch launch = work->launch;
    launch.peer_devices = context->peer_devices;
    launch.sample_step = driver.sample_step ? driver.sample_step : 1;
    launch.costs = profile_costs((const Function *)object_with_id(work->function), &launch);
    run_grid(&launch, &context->fault);
}

void api_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra) {
    static _Alignas(64) uint8_t parameters[MAX_PARAMETER_BYTES];
    NEED(config);
    const Context *context = current_context();
    need_object(function, KIND_FUNCTION);
    Stream *stream = need_working_stream(config->stream);
    if (function->object.context != context || stream->object.context != context)
        refuse(CUDA_ERROR_INVALID_HANDLE, "the %s belongs to a context that is not the current one",
               function->object.context != context ? "kernel" : "stream");

    Launch launch = {.program = function->program,
                     .model = driver.model,
                     .heap = &driver.heap,
                     .dynamic_shared_bytes = config->shared_bytes,
                     .parameters = parameters,
                     .device = context->device,
                     .context = context->object.id,
                     .sanitize = driver.sanitize,
                     .waivers = driver.waivers,
                     .host_threads = driver.host_threads};
    memcpy(launch.grid, config->grid, sizeof launch.grid);
    memcpy(launch.block, config->block, sizeof launch.block);
    choose_cluster(&launch, function, config);
    check_grid(&launch);
    check_block(&launch);
    if (config->shared_bytes > (unsigned)function->most_dynamic_shared)
        refuse(CUDA_ERROR_INVALID_VALUE,
               "the launch has %u bytes of dynamic shared memory, but the kernel is allowed %d; "
               "cuFuncSetAttribute asks for more",
               config->shared_bytes, function->most_dynamic_shared);
    pack_parameters(function->program, parameters, arguments, extra);
    submit(stream, (Work){run_kernel, .function = function->object.id, .launch = launch,
                          .bytes = (size_t)function->program->parameter_bytes});
}

void api_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    CUlaunchConfig config = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, NULL, 0};
    api_cuLaunchKernelEx(&config, function, arguments, extra);
}
