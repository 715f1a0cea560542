/* ggml's buffers, each one allocation on the device. Copies go on the default stream, which is
 * ordered with every back end's own. */
#include "backend.h"

enum { ALIGNMENT = 256 };

static const Device *device_of(ggml_backend_buffer_type_t type) {
    return type->context;
}

static void enter(ggml_backend_buffer_t buffer) {
    must(ptxloom_set_device(device_of(buffer->buft)->index));
}

static void free_buffer(ggml_backend_buffer_t buffer) {
    enter(buffer);
    must(ptxloom_free(buffer->context));
}

static void *get_base(ggml_backend_buffer_t buffer) {
    return buffer->context;
}

static void memset_tensor(ggml_backend_buffer_t buffer, Tensor *tensor, uint8_t value,
                          size_t offset, size_t bytes) {
    enter(buffer);
    must(ptxloom_memset(NULL, (char *)tensor->data + offset, value, bytes));
}

static void set_tensor(ggml_backend_buffer_t buffer, Tensor *tensor, const void *host,
                       size_t offset, size_t bytes) {
    enter(buffer);
    must(ptxloom_upload(NULL, (char *)tensor->data + offset, host, bytes));
}

static void get_tensor(ggml_backend_buffer_t buffer, const Tensor *tensor, void *host,
                       size_t offset, size_t bytes) {
    enter(buffer);
    must(ptxloom_download(NULL, host, (const char *)tensor->data + offset, bytes));
}

static bool copy_tensor(ggml_backend_buffer_t buffer, const Tensor *from, Tensor *to) {
    if (!from->buffer || from->buffer->buft != buffer->buft)
        return false;
    enter(buffer);
    must(ptxloom_copy(NULL, to->data, from->data, ggml_nbytes(from)));
    return true;
}

static void clear(ggml_backend_buffer_t buffer, uint8_t value) {
    enter(buffer);
    must(ptxloom_memset(NULL, buffer->context, value, buffer->size));
}

static const struct ggml_backend_buffer_i buffer_interface = {
    .free_buffer = free_buffer,
    .get_base = get_base,
    .memset_tensor = memset_tensor,
    .set_tensor = set_tensor,
    .get_tensor = get_tensor,
    .cpy_tensor = copy_tensor,
    .clear = clear,
};

static const char *get_name(ggml_backend_buffer_type_t type) {
    return device_of(type)->name;
}

static ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t bytes) {
    void *memory = NULL;
    if (ptxloom_set_device(device_of(type)->index) || ptxloom_malloc(&memory, bytes)) {
        GGML_LOG_ERROR("ptxloom: %s\n", ptxloom_last_error());
        return NULL;
    }
    return ggml_backend_buffer_init(type, buffer_interface, memory, bytes);
}

static size_t get_alignment(ggml_backend_buffer_type_t type) {
    (void)type;
    return ALIGNMENT;
}

const struct ggml_backend_buffer_type_i buffer_type_interface = {
    .get_name = get_name,
    .alloc_buffer = allocate,
    .get_alignment = get_alignment,
};
