/* What ggml finds when it loads the library: a device for each GPU, and a stream on it for each
 * back end that it starts. */
#include "backend.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* From this many rows on, it pays to send weights that lie on the host to the device. */
enum { MOST_DEVICES = 16, LEAST_ROWS_TO_OFFLOAD = 32 };

static Device devices[MOST_DEVICES];
static size_t device_count;

/* ---- A back end ---- */

static Backend *enter(ggml_backend_t base) {
    Backend *backend = base->context;
    must(ptxloom_set_device(backend->device->index));
    return backend;
}

static const char *backend_name(ggml_backend_t base) {
    return ((const Backend *)base->context)->device->name;
}

static void synchronize(ggml_backend_t base) {
    must(ptxloom_synchronize(enter(base)->stream));
}

static void free_backend(ggml_backend_t base) {
    Backend *backend = enter(base);
    synchronize(base);
    for (int i = 0; i < MOST_INPUTS; i++)
        must(ptxloom_free(backend->copies[i].memory));
    must(ptxloom_free(backend->routes.memory));
    must(ptxloom_stream_destroy(backend->stream));
    free(backend);
}

static ggml_backend_t start_backend(ggml_backend_dev_t base, const char *parameters) {
    static ggml_guid guid = {0x70, 0x74, 0x78, 0x6c, 0x6f, 0x6f, 0x6d, 0x4b,
                             0x9d, 0x21, 0x5e, 0xc3, 0x08, 0xb7, 0x46, 0xfa};
    (void)parameters;
    Backend *backend = calloc(1, sizeof *backend);
    if (!backend)
        return NULL;
    backend->device = base->context;
    if (ptxloom_set_device(backend->device->index) || ptxloom_stream_create(&backend->stream)) {
        GGML_LOG_ERROR("ptxloom: %s\n", ptxloom_last_error());
        free(backend);
        return NULL;
    }
    backend->base = (struct ggml_backend){
        .guid = &guid,
        .iface = {.get_name = backend_name,
                  .free = free_backend,
                  .synchronize = synchronize,
                  .graph_compute = compute_graph},
        .device = base,
        .context = backend,
    };
    return &backend->base;
}

/* ---- A device ---- */

static Device *device_of(ggml_backend_dev_t base) {
    return base->context;
}

static const char *device_name(ggml_backend_dev_t base) {
    return device_of(base)->name;
}

static const char *description(ggml_backend_dev_t base) {
    return device_of(base)->info.name;
}

static void get_memory(ggml_backend_dev_t base, size_t *available, size_t *total) {
    typedef int (*Query)(size_t *, size_t *);
    Query query = (Query)ptxloom_driver_function("cuMemGetInfo_v2");
    if (!query || ptxloom_set_device(device_of(base)->index) || query(available, total))
        *available = *total = 0;
}

static enum ggml_backend_dev_type get_type(ggml_backend_dev_t base) {
    (void)base;
    return GGML_BACKEND_DEVICE_TYPE_GPU;
}

static void get_properties(ggml_backend_dev_t base, struct ggml_backend_dev_props *properties) {
    *properties = (struct ggml_backend_dev_props){
        .name = device_name(base),
        .description = description(base),
        .type = get_type(base),
        .caps = {.mmap_support = true},
    };
    get_memory(base, &properties->memory_free, &properties->memory_total);
}

static ggml_backend_buffer_type_t get_buffer_type(ggml_backend_dev_t base) {
    return &device_of(base)->buffer_type;
}

static bool supports_op(ggml_backend_dev_t base, const Tensor *op) {
    (void)base;
    return supports_node(op);
}

static bool supports_buffer_type(ggml_backend_dev_t base, ggml_backend_buffer_type_t type) {
    return type == get_buffer_type(base);
}

static bool offload_op(ggml_backend_dev_t base, const Tensor *op) {
    (void)base;
    return (op->op == GGML_OP_MUL_MAT && op->ne[1] >= LEAST_ROWS_TO_OFFLOAD) ||
           (op->op == GGML_OP_MUL_MAT_ID && op->ne[2] >= LEAST_ROWS_TO_OFFLOAD);
}

static const struct ggml_backend_device_i device_interface = {
    .get_name = device_name,
    .get_description = description,
    .get_memory = get_memory,
    .get_type = get_type,
    .get_props = get_properties,
    .init_backend = start_backend,
    .get_buffer_type = get_buffer_type,
    .supports_op = supports_op,
    .supports_buft = supports_buffer_type,
    .offload_op = offload_op,
};

/* ---- The registry ---- */

static const char *registry_name(ggml_backend_reg_t registry) {
    (void)registry;
    return "ptxloom";
}

static size_t get_device_count(ggml_backend_reg_t registry) {
    (void)registry;
    return device_count;
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t registry, size_t index) {
    (void)registry;
    GGML_ASSERT(index < device_count);
    return &devices[index].device;
}

static struct ggml_backend_reg registry = {
    .api_version = GGML_BACKEND_API_VERSION,
    .iface = {.get_name = registry_name,
              .get_device_count = get_device_count,
              .get_device = get_device},
};

/* With no driver there are no devices, and llama.cpp goes on without them. */
static void find_devices(void) {
    int count = 0;
    if (ptxloom_device_count(&count))
        GGML_LOG_WARN("ptxloom: %s\n", ptxloom_last_error());
    for (int i = 0; i < count && device_count < MOST_DEVICES; i++) {
        Device *device = &devices[device_count];
        if (ptxloom_describe_device(i, &device->info)) {
            GGML_LOG_WARN("ptxloom: %s\n", ptxloom_last_error());
            continue;
        }
        if (device->info.capability < 80) {
            GGML_LOG_WARN("ptxloom: %s is left out, since it is older than sm_80\n",
                          device->info.name);
            continue;
        }
        device->index = i;
        snprintf(device->name, sizeof device->name, "ptxloom%d", i);
        device->device = (struct ggml_backend_device){device_interface, &registry, device};
        device->buffer_type =
            (struct ggml_backend_buffer_type){buffer_type_interface, &device->device, device};
        device_count++;
    }
}

static ggml_backend_reg_t get_registry(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_devices);
    return &registry;
}

GGML_BACKEND_DL_IMPL(get_registry)
