"""tiny_models.py FOLDER: writes a small random model of each architecture, with a token for each byte."""

import sys
from pathlib import Path

import gguf
import numpy as np

WIDTH, HIDDEN, HEADS, KEY_HEADS, HEAD, LAYERS, EXPERTS, TOKENS = 256, 256, 4, 2, 64, 2, 4, 259
random = np.random.default_rng(0)


def layer_shapes(name):
    shapes = {"attn_norm.weight": (WIDTH,), "attn_output.weight": (WIDTH, HEADS * HEAD)}
    shapes["post_attention_norm.weight" if name == "gpt-oss" else "ffn_norm.weight"] = (WIDTH,)
    for part, heads in ("q", HEADS), ("k", KEY_HEADS), ("v", KEY_HEADS):
        shapes[f"attn_{part}.weight"] = (heads * HEAD, WIDTH)
    if name.startswith("qwen3"):
        shapes |= {"attn_q_norm.weight": (HEAD,), "attn_k_norm.weight": (HEAD,)}
    has_experts = name in ("mixtral", "qwen2moe", "qwen3moe", "gpt-oss")
    for part, shape in ("gate", (HIDDEN, WIDTH)), ("up", (HIDDEN, WIDTH)), ("down", (WIDTH, HIDDEN)):
        shapes |= (
            {f"ffn_{part}_exps.weight": (EXPERTS, *shape)} if has_experts else {f"ffn_{part}.weight": shape}
        )
        shapes |= {f"ffn_{part}_shexp.weight": shape} if name == "qwen2moe" else {}
    shapes |= {"ffn_gate_inp.weight": (EXPERTS, WIDTH)} if has_experts else {}
    attention = [f"attn_{part}.weight" for part in "qkv"]
    biased = [key for key in shapes if name == "gpt-oss" or name.startswith("qwen2") and key in attention]
    shapes |= {key.replace("weight", "bias"): shapes[key][:-1] for key in biased if len(shapes[key]) > 1}
    shapes |= {"ffn_gate_inp_shexp.weight": (WIDTH,)} if name == "qwen2moe" else {}
    return shapes | ({"attn_sinks.weight": (HEADS,)} if name == "gpt-oss" else {})


def values(key, shape):
    if "norm" in key or "rope" in key:
        return random.uniform(1, 1.5, shape).astype(np.float32)
    if len(shape) == 1 or "bias" in key or "gate_inp" in key:
        return random.normal(0, 0.25, shape).astype(np.float32)
    return random.normal(0, 1 if key == "token_embd.weight" else shape[-1] ** -0.5, shape).astype(np.float16)


def write(folder, name):
    writer = gguf.GGUFWriter(folder / f"{name}.gguf", "llama" if name == "mixtral" else name)
    shapes = {
        "token_embd.weight": (TOKENS, WIDTH),
        "output.weight": (TOKENS, WIDTH),
        "output_norm.weight": (WIDTH,),
    }
    shapes |= {f"blk.{i}.{key}": shape for i in range(LAYERS) for key, shape in layer_shapes(name).items()}
    shapes |= {"rope_freqs.weight": (HEAD // 2,)} if name == "llama" else {}
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    if "blk.0.ffn_gate_inp.weight" in shapes:
        writer.add_expert_count(EXPERTS)
        writer.add_expert_used_count(2)
        writer.add_expert_feed_forward_length(HIDDEN)
    if name == "gpt-oss":
        writer.add_sliding_window(8)
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(4)
        writer.add_rope_scaling_orig_ctx_len(64)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))])
    kinds = gguf.TokenType
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256)
    for key, shape in shapes.items():
        writer.add_tensor(key, values(key, shape))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


for name in "llama", "qwen2", "qwen3", "mixtral", "qwen2moe", "qwen3moe", "gpt-oss":
    write(Path(sys.argv[1]), name)
