/* Which ops the back end takes, and the walk that launches them. */
#include "backend.h"

static const Operation *const operations[GGML_OP_COUNT] = {
    [GGML_OP_ADD] = &binary_operation,
    [GGML_OP_SUB] = &binary_operation,
    [GGML_OP_MUL] = &binary_operation,
    [GGML_OP_DIV] = &binary_operation,
    [GGML_OP_ADD_ID] = &add_id_operation,
    [GGML_OP_SCALE] = &unary_operation,
    [GGML_OP_CLAMP] = &unary_operation,
    [GGML_OP_UNARY] = &unary_operation,
    [GGML_OP_GLU] = &glu_operation,
    [GGML_OP_CPY] = &copy_operation,
    [GGML_OP_CONT] = &copy_operation,
    [GGML_OP_DUP] = &copy_operation,
    [GGML_OP_NORM] = &norm_operation,
    [GGML_OP_RMS_NORM] = &norm_operation,
    [GGML_OP_ROPE] = &rope_operation,
    [GGML_OP_SOFT_MAX] = &soft_max_operation,
    [GGML_OP_SUM_ROWS] = &sum_rows_operation,
    [GGML_OP_ARGSORT] = &argsort_operation,
    [GGML_OP_GET_ROWS] = &get_rows_operation,
    [GGML_OP_SET_ROWS] = &set_rows_operation,
    [GGML_OP_MUL_MAT] = &mul_mat_operation,
    [GGML_OP_MUL_MAT_ID] = &mul_mat_id_operation,
    [GGML_OP_FLASH_ATTN_EXT] = &flash_attention_operation,
};

bool supports_node(const Tensor *op) {
    return ggml_op_is_empty(op->op) || (operations[op->op] && operations[op->op]->supports(op));
}

ptxloom_status reserve(Backend *backend, Workspace *workspace, size_t bytes) {
    if (bytes <= workspace->bytes)
        return PTXLOOM_OK;
    ptxloom_status status = ptxloom_synchronize(backend->stream);
    if (!status)
        status = ptxloom_free(workspace->memory);
    if (status)
        return status;
    *workspace = (Workspace){0};
    status = ptxloom_malloc(&workspace->memory, bytes);
    workspace->bytes = status ? 0 : bytes;
    return status;
}

static bool overlap(const Tensor *a, const Tensor *b) {
    uintptr_t start_a = (uintptr_t)a->data, start_b = (uintptr_t)b->data;
    return start_a < start_b + ggml_nbytes(b) && start_b < start_a + ggml_nbytes(a);
}

static bool same_elements(const Tensor *a, const Tensor *b) {
    return a->data == b->data && a->type == b->type && ggml_are_same_shape(a, b) &&
           ggml_are_same_stride(a, b);
}

/* ggml may put a result over any input that is no longer needed. A launcher refuses that unless its
 * spec says `aliases`, so any other such input is copied out of the way first. */
static ptxloom_status run_node(Backend *backend, const Tensor *node) {
    const Operation *operation = operations[node->op];
    Tensor op = *node, copies[MOST_INPUTS];
    for (int i = 0; i < operation->inputs; i++) {
        const Tensor *input = op.src[i];
        if (!input || !overlap(input, node) ||
            (i == 0 && operation->in_place && same_elements(input, node)))
            continue;
        Workspace *space = &backend->copies[i];
        ptxloom_status status = reserve(backend, space, ggml_nbytes(input));
        if (!status)
            status = ptxloom_copy(backend->stream, space->memory, input->data, ggml_nbytes(input));
        if (status)
            return status;
        copies[i] = *input;
        copies[i].data = space->memory;
        op.src[i] = &copies[i];
    }
    return operation->run(backend, &op);
}

/* If node `index` is a norm that only the next node uses, to multiply it by gains, makes them one.
 */
static bool fuse_norm(const struct ggml_cgraph *graph, int index, Tensor *fused) {
    static const enum ggml_op pair[] = {GGML_OP_RMS_NORM, GGML_OP_MUL};
    if (!ggml_can_fuse(graph, index, pair, 2))
        return false;
    const Tensor *norm = graph->nodes[index], *multiply = graph->nodes[index + 1];
    if (!norm_can_scale(norm, multiply))
        return false;
    *fused = *norm;
    fused->data = multiply->data;
    fused->src[1] = multiply->src[1];
    return true;
}

enum ggml_status compute_graph(ggml_backend_t base, struct ggml_cgraph *graph) {
    Backend *backend = base->context;
    must(ptxloom_set_device(backend->device->index));
    for (int i = 0; i < graph->n_nodes; i++) {
        const Tensor *node = graph->nodes[i];
        if (ggml_op_is_empty(node->op) || ggml_is_empty(node) ||
            !(node->flags & GGML_TENSOR_FLAG_COMPUTE))
            continue;
        if (!supports_node(node)) {
            GGML_LOG_ERROR("ptxloom: %s (%s) is not supported\n", node->name, ggml_op_desc(node));
            return GGML_STATUS_FAILED;
        }
        Tensor fused;
        if (fuse_norm(graph, i, &fused)) {
            node = &fused;
            i++;
        }
        ptxloom_status status = run_node(backend, node);
        if (status) {
            GGML_LOG_ERROR("ptxloom: %s (%s): %s\n", node->name, ggml_op_desc(node),
                           ptxloom_last_error());
            return status == PTXLOOM_ERROR_OUT_OF_MEMORY ? GGML_STATUS_ALLOC_FAILED
                                                         : GGML_STATUS_FAILED;
        }
    }
    return GGML_STATUS_SUCCESS;
}
