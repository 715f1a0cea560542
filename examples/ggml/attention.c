/* ROPE and FLASH_ATTN_EXT. */
#include "backend.h"

#include <loom/flash_attention.h>
#include <loom/rotate.h>
#include <math.h>

/* ---- ROPE ---- */

/* The indices of its parameters. */
enum {
    ROPE_ROTATED = 1,
    ROPE_MODE = 2,
    ROPE_TRAINED_CONTEXT = 4,
    ROPE_THETA,
    ROPE_INTERPOLATION,
    ROPE_EXTRAPOLATION,
    ROPE_MAGNITUDE,
    ROPE_BETA_FAST,
    ROPE_BETA_SLOW,
    ROPE_FIRST_ROTATED = 15
};

static bool supports_rope(const Tensor *op) {
    int mode = ggml_get_op_params_i32(op, ROPE_MODE);
    return (mode == GGML_ROPE_TYPE_NORMAL || mode == GGML_ROPE_TYPE_NEOX) &&
           ggml_get_op_params_i32(op, ROPE_FIRST_ROTATED) == 0 && is_f32_rows(op->src[0]) &&
           is_f32_rows(op) && stride(op, 1) >= op->ne[0];
}

static ptxloom_status run_rope(Backend *backend, const Tensor *op) {
    const Tensor *x = op->src[0];
    int rotated = ggml_get_op_params_i32(op, ROPE_ROTATED);
    float theta = ggml_get_op_params_f32(op, ROPE_THETA);
    float interpolation = ggml_get_op_params_f32(op, ROPE_INTERPOLATION);
    float extrapolation = ggml_get_op_params_f32(op, ROPE_EXTRAPOLATION);
    float magnitude = ggml_get_op_params_f32(op, ROPE_MAGNITUDE), ramp[2] = {0, 0};
    if (extrapolation != 0) {
        ggml_rope_yarn_corr_dims(rotated, ggml_get_op_params_i32(op, ROPE_TRAINED_CONTEXT), theta,
                                 ggml_get_op_params_f32(op, ROPE_BETA_FAST),
                                 ggml_get_op_params_f32(op, ROPE_BETA_SLOW), ramp);
        magnitude *= 1 - 0.1f * logf(interpolation); /* YaRN's correction of the temperature */
    }
    bool neox = ggml_get_op_params_i32(op, ROPE_MODE) == GGML_ROPE_TYPE_NEOX;
    ptxloom_status status = PTXLOOM_OK;
    for (int64_t i3 = 0; i3 < op->ne[3] && !status; i3++)
        status = (neox ? loom_rotate_neox : loom_rotate_adjacent)(
            backend->stream, matrix_at(x, 0, i3), op->src[1]->data, data_or_null(op->src[2]),
            matrix_at(op, 0, i3), op->ne[2], op->ne[1], op->ne[0], rotated, stride(x, 2),
            stride(x, 1), stride(op, 2), stride(op, 1), theta, interpolation, extrapolation,
            ramp[0], ramp[1], magnitude);
    return status;
}

const Operation rope_operation = {supports_rope, run_rope, .inputs = 3, .in_place = true};

/* ---- FLASH_ATTN_EXT ---- */

enum { ATTENTION_SCALE, ATTENTION_ALIBI, ATTENTION_CAP };

typedef ptxloom_status Attention(ptxloom_stream, const float *q, const ptxloom_f16 *k,
                                 const ptxloom_f16 *v, const ptxloom_f16 *mask, const float *sinks,
                                 float *o, float *lse, int64_t B, int64_t S, int64_t L, int64_t H,
                                 int64_t G, int64_t q_batch, int64_t q_token, int64_t q_head,
                                 int64_t k_batch, int64_t k_token, int64_t k_head, int64_t v_batch,
                                 int64_t v_token, int64_t v_head, int64_t mask_batch,
                                 int64_t mask_token, float scale, float cap);

static Attention *attention_launcher(const Tensor *op) {
    bool capped = ggml_get_op_params_f32(op, ATTENTION_CAP) != 0;
    switch (op->src[0]->ne[0]) {
    case 32: return capped ? NULL : loom_flash_attention_d32;
    case 64: return capped ? NULL : loom_flash_attention_d64;
    case 80: return capped ? NULL : loom_flash_attention_d80;
    case 96: return capped ? NULL : loom_flash_attention_d96;
    case 128: return capped ? loom_flash_attention_d128_capped : loom_flash_attention_d128;
    case 256: return capped ? loom_flash_attention_d256_capped : loom_flash_attention_d256;
    default: return NULL;
    }
}

static bool is_f16_rows(const Tensor *tensor) {
    return tensor->type == GGML_TYPE_F16 && has_dense_rows(tensor);
}

/* One sequence's keys or mask may serve them all. */
static bool serves_batch(const Tensor *tensor, const Tensor *q) {
    return tensor->ne[3] == 1 || tensor->ne[3] == q->ne[3];
}

static int64_t batch_stride(const Tensor *tensor) {
    return tensor && tensor->ne[3] > 1 ? stride(tensor, 3) : 0;
}

static bool supports_attention(const Tensor *op) {
    const Tensor *q = op->src[0], *k = op->src[1], *v = op->src[2], *mask = op->src[3];
    return attention_launcher(op) && is_f32_rows(q) && is_f16_rows(k) && is_f16_rows(v) &&
           ggml_are_same_shape(k, v) && serves_batch(k, q) && is_dense_f32(op) &&
           (!mask || (is_f16_rows(mask) && mask->ne[2] == 1 && serves_batch(mask, q))) &&
           ggml_get_op_params_f32(op, ATTENTION_SCALE) > 0 &&
           ggml_get_op_params_f32(op, ATTENTION_ALIBI) == 0 &&
           ggml_get_op_params_f32(op, ATTENTION_CAP) >= 0;
}

#define HEAD_STRIDES(tensor) batch_stride(tensor), stride(tensor, 1), stride(tensor, 2)

static ptxloom_status run_attention(Backend *backend, const Tensor *op) {
    const Tensor *q = op->src[0], *k = op->src[1], *v = op->src[2], *mask = op->src[3];
    return attention_launcher(op)(
        backend->stream, q->data, k->data, v->data, data_or_null(mask), data_or_null(op->src[4]),
        op->data, NULL, q->ne[3], q->ne[1], k->ne[1], q->ne[2], k->ne[2], HEAD_STRIDES(q),
        HEAD_STRIDES(k), HEAD_STRIDES(v), batch_stride(mask), mask ? stride(mask, 1) : 0,
        ggml_get_op_params_f32(op, ATTENTION_SCALE), ggml_get_op_params_f32(op, ATTENTION_CAP));
}

const Operation flash_attention_operation = {supports_attention, run_attention, .inputs = 5};
