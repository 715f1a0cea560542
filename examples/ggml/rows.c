/* The ops that work on whole rows. */
#include "backend.h"

#include <loom/get_quantized_rows.h>
#include <loom/get_rows.h>
#include <loom/layer_norm.h>
#include <loom/masked_softmax.h>
#include <loom/order_rows.h>
#include <loom/rms_norm.h>
#include <loom/set_rows.h>
#include <loom/sum_rows.h>

/* ---- NORM and RMS_NORM ---- */

static bool supports_norm(const Tensor *op) {
    return is_f32_rows(op->src[0]) && is_f32_rows(op);
}

bool norm_can_scale(const Tensor *norm, const Tensor *multiply) {
    const Tensor *gains = multiply->src[1];
    return multiply->src[0] == norm && gains != norm && is_dense_f32(gains) &&
           gains->ne[0] == norm->ne[0] && ggml_nrows(gains) == 1 &&
           ggml_are_same_stride(norm, multiply);
}

static ptxloom_status run_norm(Backend *backend, const Tensor *op) {
    const Tensor *x = op->src[0];
    float eps = ggml_get_op_params_f32(op, 0);
    ptxloom_status status = PTXLOOM_OK;
#define SIZES \
    op->ne[2], op->ne[1], op->ne[0], stride(x, 2), stride(x, 1), stride(op, 2), stride(op, 1)
    for (int64_t i3 = 0; i3 < op->ne[3] && !status; i3++) {
        const float *from = matrix_at(x, 0, i3);
        float *to = matrix_at(op, 0, i3);
        if (op->op == GGML_OP_NORM)
            status = loom_layer_norm(backend->stream, from, NULL, NULL, to, SIZES, eps);
        else
            status = loom_rms_norm(backend->stream, from, data_or_null(op->src[1]), to, SIZES, eps);
    }
#undef SIZES
    return status;
}

const Operation norm_operation = {supports_norm, run_norm, .inputs = 2, .in_place = true};

/* ---- SOFT_MAX ---- */

enum { SOFT_MAX_SCALE, SOFT_MAX_ALIBI };

static bool supports_soft_max(const Tensor *op) {
    const Tensor *mask = op->src[1];
    return is_dense_f32(op->src[0]) && is_dense_f32(op) &&
           (!mask || (has_dense_rows(mask) && ggml_get_op_params_f32(op, SOFT_MAX_ALIBI) == 0));
}

static ptxloom_status run_soft_max(Backend *backend, const Tensor *op) {
    const Tensor *mask = op->src[1], *shape = mask ? mask : op;
#define SOFT_MAX(variant)                                                                        \
    loom_masked_softmax_##variant(backend->stream, op->src[0]->data, data_or_null(mask),         \
                                  data_or_null(op->src[2]), op->data, EXTENTS(op), shape->ne[2], \
                                  shape->ne[3], OUTER_STRIDES(shape),                            \
                                  ggml_get_op_params_f32(op, SOFT_MAX_SCALE))
    return shape->type == GGML_TYPE_F16 ? SOFT_MAX(f16) : SOFT_MAX(f32);
#undef SOFT_MAX
}

const Operation soft_max_operation = {supports_soft_max, run_soft_max, .inputs = 3,
                                      .in_place = true};

/* ---- SUM_ROWS ---- */

static bool supports_sum_rows(const Tensor *op) {
    return is_dense_f32(op->src[0]) && is_dense_f32(op);
}

static ptxloom_status run_sum_rows(Backend *backend, const Tensor *op) {
    const Tensor *x = op->src[0];
    return loom_sum_rows(backend->stream, x->data, op->data, ggml_nrows(x), x->ne[0]);
}

const Operation sum_rows_operation = {supports_sum_rows, run_sum_rows, .inputs = 1};

/* ---- ARGSORT, for as many elements as a model has experts ---- */

static bool supports_argsort(const Tensor *op) {
    return is_dense_f32(op->src[0]) && op->ne[0] <= 1024;
}

static ptxloom_status run_argsort(Backend *backend, const Tensor *op) {
    int64_t length = op->ne[0];
    float sign = ggml_get_op_params_i32(op, 0) == GGML_SORT_ORDER_ASC ? 1.0f : -1.0f;
    return (length <= 32    ? loom_order_rows_n32
            : length <= 256 ? loom_order_rows_n256
                            : loom_order_rows_n1024)(backend->stream, op->src[0]->data, op->data,
                                                     ggml_nrows(op), length, sign);
}

const Operation argsort_operation = {supports_argsort, run_argsort, .inputs = 1};

/* ---- GET_ROWS and SET_ROWS ---- */

#define INDEX_STRIDES(indices) stride(indices, 0), stride(indices, 1), stride(indices, 2)

static bool supports_get_rows(const Tensor *op) {
    return is_weight_type(op->src[0]->type) && has_dense_rows(op->src[0]) && is_dense_f32(op);
}

static ptxloom_status run_get_rows(Backend *backend, const Tensor *op) {
    const Tensor *x = op->src[0], *indices = op->src[1];
#define ARGUMENTS                                                                               \
    backend->stream, x->data, indices->data, op->data, EXTENTS(op), x->ne[1], OUTER_STRIDES(x), \
        INDEX_STRIDES(indices)
#define LAUNCH_IF(TYPE, launcher)    \
    if (x->type == GGML_TYPE_##TYPE) \
        return launcher(ARGUMENTS);
#define FLOAT(TYPE, name) LAUNCH_IF(TYPE, loom_get_rows_##name)
#define QUANTIZED(TYPE, name) LAUNCH_IF(TYPE, loom_get_quantized_rows_##name)
    FLOAT_TYPES(FLOAT)
    QUANTIZED_TYPES(QUANTIZED)
    GGML_ABORT("an unsupported type");
#undef ARGUMENTS
#undef LAUNCH_IF
#undef FLOAT
#undef QUANTIZED
}

const Operation get_rows_operation = {supports_get_rows, run_get_rows, .inputs = 2};

static bool supports_set_rows(const Tensor *op) {
    return is_f32_rows(op->src[0]) && is_float_type(op->type) && has_dense_rows(op);
}

static ptxloom_status run_set_rows(Backend *backend, const Tensor *op) {
    const Tensor *x = op->src[0], *indices = op->src[1];
#define ARGUMENTS                                                                                  \
    backend->stream, x->data, indices->data, op->data, EXTENTS(x), indices->ne[1], indices->ne[2], \
        op->ne[1], OUTER_STRIDES(x), INDEX_STRIDES(indices), OUTER_STRIDES(op)
#define FLOAT(TYPE, name)                                                             \
    case GGML_TYPE_##TYPE:                                                            \
        return indices->type == GGML_TYPE_I32 ? loom_set_rows_##name##_i32(ARGUMENTS) \
                                              : loom_set_rows_##name##_i64(ARGUMENTS);
    switch (op->type) {
        FLOAT_TYPES(FLOAT)
    default: GGML_ABORT("an unsupported type");
    }
#undef ARGUMENTS
#undef FLOAT
}

const Operation set_rows_operation = {supports_set_rows, run_set_rows, .inputs = 2};
