/* A ggml back end on generated launchers. device.c and buffer.c fill in ggml's interfaces, graph.c
 * walks a graph, and each other file turns one family of ggml's ops into launches.
 *
 * ggml counts dimensions from the innermost out, and strides in bytes. A launcher takes strides in
 * elements, or in blocks for a quantised type. */
#ifndef GGML_PTXLOOM_BACKEND_H
#define GGML_PTXLOOM_BACKEND_H

#include <ggml-backend-impl.h>
#include <ggml-impl.h>
#include <ptxloom/ptxloom.h>

typedef struct ggml_tensor Tensor;

typedef struct Device {
    int index;
    char name[24];
    ptxloom_device_info info;
    struct ggml_backend_device device;
    struct ggml_backend_buffer_type buffer_type;
} Device;

/* Device memory that is kept from one op to the next. */
typedef struct Workspace {
    void *memory;
    size_t bytes;
} Workspace;

enum { MOST_INPUTS = 5 };

typedef struct Backend {
    struct ggml_backend base;
    const Device *device;
    ptxloom_stream stream;
    Workspace copies[MOST_INPUTS]; /* of inputs that the result would overwrite */
    Workspace routes;              /* the choices of experts, sorted */
} Backend;

typedef struct Operation {
    bool (*supports)(const Tensor *op);
    ptxloom_status (*run)(Backend *backend, const Tensor *op);
    int inputs;    /* the first so many of op->src are read */
    bool in_place; /* whether the result may be the first input itself */
} Operation;

extern const Operation binary_operation, add_id_operation, unary_operation, glu_operation,
    copy_operation, norm_operation, rope_operation, soft_max_operation, sum_rows_operation,
    argsort_operation, get_rows_operation, set_rows_operation, mul_mat_operation,
    mul_mat_id_operation, flash_attention_operation;

extern const struct ggml_backend_buffer_type_i buffer_type_interface;

bool supports_node(const Tensor *op);
enum ggml_status compute_graph(ggml_backend_t base, struct ggml_cgraph *graph);

/* Whether RMS_NORM can also do the MUL that follows it. It then finds the gains in src[1]. */
bool norm_can_scale(const Tensor *norm, const Tensor *multiply);

ptxloom_status reserve(Backend *backend, Workspace *workspace, size_t bytes);

/* For the calls that ggml gives no way to fail. */
static inline void must(ptxloom_status status) {
    if (status != PTXLOOM_OK)
        GGML_ABORT("ptxloom: %s", ptxloom_last_error());
}

static inline int64_t stride(const Tensor *tensor, int dimension) {
    return (int64_t)(tensor->nb[dimension] / ggml_type_size(tensor->type));
}

static inline bool has_dense_rows(const Tensor *tensor) {
    return tensor->ne[0] == 1 || tensor->nb[0] == ggml_type_size(tensor->type);
}

static inline bool is_f32_rows(const Tensor *tensor) {
    return tensor->type == GGML_TYPE_F32 && has_dense_rows(tensor);
}

static inline bool is_dense_f32(const Tensor *tensor) {
    return tensor->type == GGML_TYPE_F32 && ggml_is_contiguous(tensor);
}

static inline void *data_or_null(const Tensor *tensor) {
    return tensor ? tensor->data : NULL;
}

static inline void *matrix_at(const Tensor *tensor, int64_t i2, int64_t i3) {
    return (char *)tensor->data + i2 * tensor->nb[2] + i3 * tensor->nb[3];
}

#define EXTENTS(tensor) (tensor)->ne[0], (tensor)->ne[1], (tensor)->ne[2], (tensor)->ne[3]
#define OUTER_STRIDES(tensor) stride(tensor, 1), stride(tensor, 2), stride(tensor, 3)

/* The types of weights, as ggml and then as the launchers name them. */
#define FLOAT_TYPES(X) X(F32, f32) X(F16, f16) X(BF16, bf16)
#define QUANTIZED_TYPES(X) \
    X(Q4_0, q4_0)          \
    X(Q5_0, q5_0)          \
    X(Q8_0, q8_0) X(Q4_K, q4_k) X(Q5_K, q5_k) X(Q6_K, q6_k) X(IQ4_NL, iq4_nl) X(MXFP4, mxfp4)

static inline bool is_float_type(enum ggml_type type) {
#define IS_TYPE(TYPE, name) || type == GGML_TYPE_##TYPE
    return false FLOAT_TYPES(IS_TYPE);
}

static inline bool is_weight_type(enum ggml_type type) {
    return is_float_type(type) QUANTIZED_TYPES(IS_TYPE);
#undef IS_TYPE
}

#endif
