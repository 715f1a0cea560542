/* MUL_MAT and MUL_MAT_ID. A few rows take a GEMV, which is bound by reading the weights, and more
 * take the tensor cores. */
#include "backend.h"

#include <loom/expert_sort.h>
#include <loom/float_expert_gemm.h>
#include <loom/float_gemm.h>
#include <loom/float_gemv.h>
#include <loom/quantized_expert_gemm.h>
#include <loom/quantized_expert_gemv.h>
#include <loom/quantized_gemm.h>
#include <loom/quantized_gemv.h>

enum { MOST_GEMV_ROWS = 8, MOST_SORTED_EXPERTS = 512 };

/* The op's parameter that says how far its activations may be rounded. */
enum { ACTIVATION_PRECISION = 3 };

/* The body of a function that returns KERNEL_type(ARGUMENTS), for the type of w. */
#define CASE(TYPE, name)   \
    case GGML_TYPE_##TYPE: \
        return LAUNCHER(name)(backend->stream, ARGUMENTS);
#define LAUNCH_BY_TYPE(TYPES) \
    switch (w->type) { TYPES(CASE) default : GGML_ABORT("an unsupported type"); }

static bool supports_product(const Tensor *op) {
    const Tensor *w = op->src[0];
    int precision = ggml_get_op_params_i32(op, ACTIVATION_PRECISION);
    return is_weight_type(w->type) && has_dense_rows(w) && is_f32_rows(op->src[1]) &&
           is_dense_f32(op) &&
           (w->type == GGML_TYPE_F32 || precision == GGML_PREC_UNDEFINED ||
            precision >= GGML_PREC_Q8);
}

/* ---- MUL_MAT ---- */

static bool has_dense_matrices(const Tensor *tensor) {
    return tensor->ne[1] == 1 || tensor->nb[1] == ggml_row_size(tensor->type, tensor->ne[0]);
}

static bool supports_mul_mat(const Tensor *op) {
    return supports_product(op) &&
           (is_float_type(op->src[0]->type) ||
            (has_dense_matrices(op->src[0]) && has_dense_matrices(op->src[1])));
}

#define BATCH                                                                                 \
    x->ne[1], w->ne[1], w->ne[0], op->ne[2], op->ne[3], w->ne[2], w->ne[3], OUTER_STRIDES(w), \
        OUTER_STRIDES(x)

static ptxloom_status float_gemv(Backend *backend, const Tensor *w, const Tensor *x,
                                 const Tensor *experts, const Tensor *op) {
#define LAUNCHER(name) loom_float_gemv_##name
#define ARGUMENTS \
    w->data, x->data, data_or_null(experts), op->data, BATCH, experts ? stride(experts, 1) : 0
    LAUNCH_BY_TYPE(FLOAT_TYPES)
#undef LAUNCHER
#undef ARGUMENTS
}

static ptxloom_status float_gemm(Backend *backend, const Tensor *w, const Tensor *x,
                                 const Tensor *op) {
#define LAUNCHER(name) loom_float_gemm_##name
#define ARGUMENTS w->data, x->data, op->data, BATCH
    LAUNCH_BY_TYPE(FLOAT_TYPES)
#undef LAUNCHER
#undef ARGUMENTS
}

static ptxloom_status quantized_product(Backend *backend, const Tensor *w, const void *blocks,
                                        const float *x, float *y, int64_t rows) {
#define LAUNCHER(name) \
    (rows <= MOST_GEMV_ROWS ? loom_quantized_gemv_##name : loom_quantized_gemm_##name)
#define ARGUMENTS blocks, x, y, rows, w->ne[1], w->ne[0]
    LAUNCH_BY_TYPE(QUANTIZED_TYPES)
#undef LAUNCHER
#undef ARGUMENTS
}

static ptxloom_status run_mul_mat(Backend *backend, const Tensor *op) {
    const Tensor *w = op->src[0], *x = op->src[1];
    if (is_float_type(w->type))
        return x->ne[1] <= MOST_GEMV_ROWS ? float_gemv(backend, w, x, NULL, op)
                                          : float_gemm(backend, w, x, op);
    if (ggml_is_matrix(w) && ggml_is_contiguous(x))
        return quantized_product(backend, w, w->data, x->data, op->data, ggml_nrows(x));
    ptxloom_status status = PTXLOOM_OK;
    for (int64_t i = 0; i < op->ne[2] * op->ne[3] && !status; i++) {
        int64_t i2 = i % op->ne[2], i3 = i / op->ne[2];
        const void *blocks = matrix_at(w, i2 / (op->ne[2] / w->ne[2]), i3 / (op->ne[3] / w->ne[3]));
        status = quantized_product(backend, w, blocks, matrix_at(x, i2, i3), matrix_at(op, i2, i3),
                                   x->ne[1]);
    }
    return status;
}

const Operation mul_mat_operation = {supports_mul_mat, run_mul_mat, .inputs = 2};

/* ---- MUL_MAT_ID ---- */

/* x has a row for each token, or for each of its choices. */
static bool supports_mul_mat_id(const Tensor *op) {
    const Tensor *x = op->src[1], *experts = op->src[2];
    return supports_product(op) && ggml_is_contiguous(op->src[0]) && ggml_is_contiguous(x) &&
           has_dense_rows(experts) && (x->ne[1] == 1 || x->ne[1] == experts->ne[0]);
}

static int64_t choices_for_each_row(const Tensor *op) {
    return op->ne[1] / op->src[1]->ne[1];
}

/* Each choice becomes a matrix of one row in a batch. */
static ptxloom_status float_expert_gemv(Backend *backend, const Tensor *op) {
    Tensor x = *op->src[1], y = *op;
    x.nb[3] = x.nb[2];
    x.nb[2] = x.ne[1] == 1 ? 0 : x.nb[1];
    x.ne[1] = 1;
    y.ne[3] = y.ne[2];
    y.ne[2] = y.ne[1];
    return float_gemv(backend, op->src[0], &x, op->src[2], &y);
}

static ptxloom_status quantized_expert_gemv(Backend *backend, const Tensor *op) {
    const Tensor *w = op->src[0], *x = op->src[1], *experts = op->src[2];
#define LAUNCHER(name) loom_quantized_expert_gemv_##name
#define ARGUMENTS                                                                                  \
    w->data, x->data, experts->data, op->data, ggml_nrows(x), choices_for_each_row(op), op->ne[1], \
        w->ne[2], w->ne[1], w->ne[0], stride(experts, 1)
    LAUNCH_BY_TYPE(QUANTIZED_TYPES)
#undef LAUNCHER
#undef ARGUMENTS
}

static ptxloom_status expert_gemm(Backend *backend, const Tensor *op, const int32_t *order,
                                  const int32_t *ends) {
    const Tensor *w = op->src[0], *x = op->src[1];
#define ARGUMENTS                                                                               \
    w->data, x->data, order, ends, op->data, ggml_nrows(x), choices_for_each_row(op), w->ne[2], \
        w->ne[1], w->ne[0]
#define LAUNCHER(name) loom_float_expert_gemm_##name
    if (is_float_type(w->type))
        LAUNCH_BY_TYPE(FLOAT_TYPES)
#undef LAUNCHER
#define LAUNCHER(name) loom_quantized_expert_gemm_##name
    LAUNCH_BY_TYPE(QUANTIZED_TYPES)
#undef LAUNCHER
#undef ARGUMENTS
}

static ptxloom_status run_mul_mat_id(Backend *backend, const Tensor *op) {
    const Tensor *w = op->src[0], *experts = op->src[2];
    int64_t top = op->ne[1], tokens = op->ne[2], count = w->ne[2];
    if (tokens <= MOST_GEMV_ROWS || count > MOST_SORTED_EXPERTS)
        return is_float_type(w->type) ? float_expert_gemv(backend, op)
                                      : quantized_expert_gemv(backend, op);
    size_t bytes = (size_t)(MOST_SORTED_EXPERTS + tokens * top) * sizeof(int32_t);
    ptxloom_status status = reserve(backend, &backend->routes, bytes);
    if (status)
        return status;
    int32_t *ends = backend->routes.memory, *order = ends + MOST_SORTED_EXPERTS;
    status = loom_expert_sort(backend->stream, experts->data, order, NULL, ends, tokens, top, count,
                              stride(experts, 1));
    return status ? status : expert_gemm(backend, op, order, ends);
}

const Operation mul_mat_id_operation = {supports_mul_mat_id, run_mul_mat_id, .inputs = 3};
