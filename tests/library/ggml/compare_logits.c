/* compare_logits MODEL.gguf FOLDER PROMPT TOKENS [--no-flash]
 *
 * Quantises a model to Q4_K_M in the folder, and generates from it greedily in llama.cpp, with
 * every layer on the ptxloom back end. The CPU's back end runs beside it.
 *
 * Both round their activations, in different ways. So a third run gives the exact logits, on the
 * CPU from the same weights widened to f32, and the CPU's distance from those is the noise of
 * quantisation. It fails if ours is over twice that, if the two choose different tokens where the
 * choice is clear, or if any op but the lookup of the tokens' embeddings ran elsewhere. */
#include <llama.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT = 256, MOST_NOISE = 2, CLEAR_CHOICE = 4 };

/* Sums over the tokens so far, of the logits' mean squared errors. */
typedef struct Errors {
    double ours, theirs;
} Errors;

typedef struct Side {
    struct llama_model *model;
    struct llama_context *context;
    int ops, ops_on_the_host;
} Side;

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "compare_logits: %s\n", message);
        exit(1);
    }
}

static void log_problems(enum ggml_log_level level, const char *text, void *unused) {
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(text, stderr);
}

/* The scheduler asks about each op before it runs. Answering no leaves the graph in one piece. */
static bool count_op(struct ggml_tensor *op, bool asking, void *data) {
    Side *side = data;
    bool is_view = op->op == GGML_OP_NONE || op->op == GGML_OP_VIEW || op->op == GGML_OP_RESHAPE ||
                   op->op == GGML_OP_PERMUTE || op->op == GGML_OP_TRANSPOSE;
    bool is_lookup = op->op == GGML_OP_GET_ROWS && !strcmp(op->src[0]->name, "token_embd.weight");
    if (!asking || is_view || is_lookup)
        return !asking;
    side->ops++;
    if (ggml_backend_buffer_is_host(op->buffer) && side->ops_on_the_host++ < 5)
        fprintf(stderr, "%s (%s) ran on the host\n", op->name, ggml_op_desc(op));
    return false;
}

static void open_side(Side *side, const char *path, ggml_backend_dev_t device, bool flash) {
    ggml_backend_dev_t devices[] = {device, NULL};
    struct llama_model_params model = llama_model_default_params();
    model.devices = devices;
    model.n_gpu_layers = device ? 999 : 0;
    side->model = llama_model_load_from_file(path, model);
    require(side->model, "the model did not load");
    struct llama_context_params context = llama_context_default_params();
    context.n_ctx = context.n_batch = context.n_ubatch = CONTEXT;
    context.n_threads = context.n_threads_batch = 1;
    context.flash_attn_type =
        flash ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    context.cb_eval = device ? count_op : NULL;
    context.cb_eval_user_data = side;
    side->context = llama_init_from_model(side->model, context);
    require(side->context, "the context did not start");
}

static const float *decode(Side *side, llama_token *tokens, int count) {
    require(!llama_decode(side->context, llama_batch_get_one(tokens, count)), "decoding failed");
    return llama_get_logits_ith(side->context, -1);
}

static llama_token best_of(const float *logits, int count) {
    llama_token best = 0;
    for (int i = 1; i < count; i++)
        best = logits[i] > logits[best] ? i : best;
    return best;
}

static double mean_squared_difference(const float *a, const float *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += pow((double)a[i] - b[i], 2);
    return sum / count;
}

/* Returns our choice. */
static llama_token compare(const struct llama_vocab *vocabulary, const float *ours,
                           const float *theirs, const float *exact, Errors *sums) {
    int count = llama_vocab_n_tokens(vocabulary);
    Errors errors = {mean_squared_difference(ours, exact, count),
                     mean_squared_difference(theirs, exact, count)};
    sums->ours += errors.ours;
    sums->theirs += errors.theirs;
    llama_token choice = best_of(ours, count), their_choice = best_of(theirs, count);
    char piece[64];
    int length = llama_token_to_piece(vocabulary, choice, piece, sizeof piece, 0, true);
    for (int i = 0; i < length; i++)
        piece[i] = (char)(piece[i] < ' ' || piece[i] > '~' ? '?' : piece[i]);
    printf("token %6d, the CPU's %6d; errors %.4f and %.4f: \"%.*s\"\n", choice, their_choice,
           sqrt(errors.ours), sqrt(errors.theirs), length > 0 ? length : 0, piece);
    require(theirs[their_choice] - theirs[choice] <= CLEAR_CHOICE * sqrt(errors.theirs),
            "the choice was clear, and differs");
    return choice;
}

static void convert(const char *from, const char *to, enum llama_ftype type) {
    llama_model_quantize_params parameters = llama_model_quantize_default_params();
    parameters.ftype = type;
    parameters.allow_requantize = true;
    require(!llama_model_quantize(from, to, &parameters), "the model was not converted");
}

static void close_side(Side *side) {
    llama_free(side->context);
    llama_model_free(side->model);
}

int main(int argc, char **argv) {
    bool flash = argc == 5;
    require(flash || (argc == 6 && !strcmp(argv[5], "--no-flash")),
            "usage: MODEL.gguf FOLDER PROMPT TOKENS [--no-flash]");
    llama_log_set(log_problems, NULL);
    ggml_backend_load_all();
    ggml_backend_dev_t device = ggml_backend_dev_by_name("ptxloom0");
    require(device, "there is no ptxloom0: set GGML_BACKEND_PATH, and PTXLOOM_DRIVER with no GPU");
    char quantized[4096], widened[4096];
    snprintf(quantized, sizeof quantized, "%s/quantized.gguf", argv[2]);
    snprintf(widened, sizeof widened, "%s/widened.gguf", argv[2]);
    convert(argv[1], quantized, LLAMA_FTYPE_MOSTLY_Q4_K_M);
    convert(quantized, widened, LLAMA_FTYPE_ALL_F32);
    Side ours = {0}, theirs = {0}, exact = {0};
    open_side(&ours, quantized, device, flash);
    open_side(&theirs, quantized, NULL, flash);
    open_side(&exact, widened, NULL, false);

    const struct llama_vocab *vocabulary = llama_model_get_vocab(ours.model);
    llama_token tokens[CONTEXT];
    int count =
        llama_tokenize(vocabulary, argv[3], (int)strlen(argv[3]), tokens, CONTEXT, true, true);
    int wanted = (int)strtol(argv[4], NULL, 10);
    require(count > 0 && wanted > 0, "the prompt is empty or too long, or no token is wanted");
    printf("%s: a prompt of %d tokens\n", argv[1], count);
    Errors errors = {0};
    for (int i = 0; i < wanted; i++, count = 1) {
        const float *our_logits = decode(&ours, tokens, count);
        const float *their_logits = decode(&theirs, tokens, count);
        tokens[0] =
            compare(vocabulary, our_logits, their_logits, decode(&exact, tokens, count), &errors);
    }
    printf("the logits' root mean square error is %.4f, and the CPU's %.4f\n",
           sqrt(errors.ours / wanted), sqrt(errors.theirs / wanted));
    printf("%d of %d ops ran on ptxloom0\n", ours.ops - ours.ops_on_the_host, ours.ops);
    require(sqrt(errors.ours) <= MOST_NOISE * sqrt(errors.theirs), "the logits are too far off");
    require(ours.ops > 0 && ours.ops_on_the_host == 0, "not every op ran on the back end");
    close_side(&ours);
    close_side(&theirs);
    close_side(&exact);
    return 0;
}
