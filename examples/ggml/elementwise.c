/* The ops that work on each element apart. */
#include "backend.h"

#include <loom/add_chosen.h>
#include <loom/binary.h>
#include <loom/copy.h>
#include <loom/gated.h>
#include <loom/unary.h>

/* ---- ADD, SUB, MUL and DIV ---- */

static bool supports_binary(const Tensor *op) {
    return is_f32_rows(op->src[0]) && is_f32_rows(op->src[1]) && is_f32_rows(op);
}

static ptxloom_status run_binary(Backend *backend, const Tensor *op) {
    const Tensor *a = op->src[0], *b = op->src[1];
    return (op->op == GGML_OP_ADD   ? loom_binary_add
            : op->op == GGML_OP_SUB ? loom_binary_subtract
            : op->op == GGML_OP_MUL ? loom_binary_multiply
                                    : loom_binary_divide)(
        backend->stream, a->data, b->data, op->data, EXTENTS(op), EXTENTS(b), OUTER_STRIDES(a),
        OUTER_STRIDES(b), OUTER_STRIDES(op));
}

const Operation binary_operation = {supports_binary, run_binary, .inputs = 2, .in_place = true};

/* ---- ADD_ID ---- */

static bool supports_add_id(const Tensor *op) {
    return is_f32_rows(op->src[0]) && is_f32_rows(op->src[1]) && has_dense_rows(op->src[2]) &&
           is_dense_f32(op) && op->ne[3] == 1;
}

static ptxloom_status run_add_id(Backend *backend, const Tensor *op) {
    const Tensor *x = op->src[0], *biases = op->src[1], *experts = op->src[2];
    return loom_add_chosen(backend->stream, x->data, biases->data, experts->data, op->data,
                           op->ne[0], op->ne[1], op->ne[2], biases->ne[1], stride(x, 1),
                           stride(x, 2), stride(biases, 1), stride(experts, 1));
}

const Operation add_id_operation = {supports_add_id, run_add_id, .inputs = 3, .in_place = true};

/* ---- SCALE, CLAMP and the activations ---- */

typedef ptxloom_status Unary(ptxloom_stream, const float *, float *, int64_t, float, float);

static Unary *unary_launcher(const Tensor *op) {
    if (op->op != GGML_OP_UNARY)
        return op->op == GGML_OP_SCALE ? loom_unary_scale : loom_unary_clamp;
    switch (ggml_get_unary_op(op)) {
    case GGML_UNARY_OP_SIGMOID: return loom_unary_sigmoid;
    case GGML_UNARY_OP_RELU: return loom_unary_relu;
    case GGML_UNARY_OP_SILU: return loom_unary_silu;
    case GGML_UNARY_OP_GELU: return loom_unary_gelu_tanh;
    case GGML_UNARY_OP_GELU_ERF: return loom_unary_gelu;
    case GGML_UNARY_OP_TANH: return loom_unary_tanh;
    default: return NULL;
    }
}

static bool supports_unary(const Tensor *op) {
    return unary_launcher(op) && is_dense_f32(op->src[0]) && is_dense_f32(op);
}

static ptxloom_status run_unary(Backend *backend, const Tensor *op) {
    return unary_launcher(op)(backend->stream, op->src[0]->data, op->data, ggml_nelements(op),
                              ggml_get_op_params_f32(op, 0), ggml_get_op_params_f32(op, 1));
}

const Operation unary_operation = {supports_unary, run_unary, .inputs = 1, .in_place = true};

/* ---- GLU ---- */

enum { GLU_SWAPPED = 1, GLU_ALPHA, GLU_LIMIT };

typedef ptxloom_status Gated(ptxloom_stream, const float *, const float *, float *, int64_t,
                             int64_t, int64_t, int64_t, int64_t, float, float);

static Gated *gated_launcher(const Tensor *op) {
    switch (ggml_get_glu_op(op)) {
    case GGML_GLU_OP_REGLU: return loom_gated_relu;
    case GGML_GLU_OP_SWIGLU: return loom_gated_silu;
    case GGML_GLU_OP_GEGLU: return loom_gated_gelu_tanh;
    case GGML_GLU_OP_GEGLU_ERF: return loom_gated_gelu;
    case GGML_GLU_OP_SWIGLU_OAI: return loom_gated_clipped;
    default: return NULL;
    }
}

static bool is_f32_matrix(const Tensor *tensor) {
    return tensor->type == GGML_TYPE_F32 && ggml_is_contiguous_1(tensor);
}

static bool supports_glu(const Tensor *op) {
    return gated_launcher(op) && is_f32_matrix(op->src[0]) && is_f32_matrix(op) &&
           (!op->src[1] || is_f32_matrix(op->src[1]));
}

/* With one input, gate and up are the halves of its rows. */
static ptxloom_status run_glu(Backend *backend, const Tensor *op) {
    const Tensor *gate = op->src[0], *up = op->src[1] ? op->src[1] : gate;
    const float *gate_data = gate->data, *up_data = up->data;
    if (!op->src[1] && ggml_get_op_params_i32(op, GLU_SWAPPED))
        gate_data += op->ne[0];
    else if (!op->src[1])
        up_data += op->ne[0];
    return gated_launcher(op)(backend->stream, gate_data, up_data, op->data, ggml_nrows(op),
                              op->ne[0], stride(gate, 1), stride(up, 1), stride(op, 1),
                              ggml_get_op_params_f32(op, GLU_ALPHA),
                              ggml_get_op_params_f32(op, GLU_LIMIT));
}

const Operation glu_operation = {supports_glu, run_glu, .inputs = 2};

/* ---- CPY, CONT and DUP ---- */

static bool is_plain_copy(const Tensor *op) {
    return op->src[0]->type == op->type && ggml_is_contiguous(op->src[0]) && ggml_is_contiguous(op);
}

static bool supports_copy(const Tensor *op) {
    enum ggml_type from = op->src[0]->type, to = op->type;
    if (from == to)
        return is_plain_copy(op) || is_float_type(to) || to == GGML_TYPE_I32;
    return is_float_type(from) && is_float_type(to) &&
           (from == GGML_TYPE_F32 || to == GGML_TYPE_F32);
}

static ptxloom_status run_copy(Backend *backend, const Tensor *op) {
    const Tensor *x = op->src[0];
    if (is_plain_copy(op))
        return ptxloom_copy(backend->stream, op->data, x->data, ggml_nbytes(op));
#define COPY(variant)                                                                              \
    loom_copy_##variant(backend->stream, x->data, op->data, EXTENTS(x), EXTENTS(op), stride(x, 0), \
                        OUTER_STRIDES(x), stride(op, 0), OUTER_STRIDES(op))
    if (x->type == op->type)
        return ggml_type_size(op->type) == 2 ? COPY(u16) : COPY(u32);
    if (x->type == GGML_TYPE_F32)
        return op->type == GGML_TYPE_F16 ? COPY(f32_f16) : COPY(f32_bf16);
    return x->type == GGML_TYPE_F16 ? COPY(f16_f32) : COPY(bf16_f32);
#undef COPY
}

const Operation copy_operation = {supports_copy, run_copy, .inputs = 1};
