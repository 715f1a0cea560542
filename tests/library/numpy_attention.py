"""The kernels for ragged, paged and masked attention against NumPy."""

# mypy: allow-untyped-defs

import numpy as np
from checks import assert_close, checks, padded
from loom import random

SCALE = 0.125


def head_size(kernel):
    return next(int(word[1:]) for word in kernel.words if word[0] == "d" and word[1:].isdigit())


def cap_of(kernel):
    return 1.5 if "capped" in kernel.words else 0


def visibility(queries, keys, causal, window):
    """As a mask to add to the scores."""
    behind = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
    return np.where(((behind >= 0) | (not causal)) & ((behind < window) | (window == 0)), 0, -np.inf)


def each_head(x, heads):
    return x.repeat(heads // x.shape[1], 1)


def softmax_of(q, k, mask, cap=0, sinks=None, scale=SCALE):
    """For one sequence, with tokens first and then heads: the scores, weights and log-sum-exp, by head."""
    scores = scale * np.einsum("shd,lhd->hsl", q, each_head(k, q.shape[1]))
    scores = cap * np.tanh(scores / cap) if cap else scores
    weights = np.exp(scores + mask)
    total = weights.sum(2) + (0 if sinks is None else np.exp(sinks)[:, None])
    with np.errstate(divide="ignore"):
        return scores, weights / np.where(total == 0, 1, total)[..., None], np.log(total)


def assert_attended(o, lse, kernel, q, k, v, mask, sinks, scale=SCALE):
    """lse is by head. The weights are rounded to q's type."""
    _, weights, expected_lse = softmax_of(q, k, mask, cap_of(kernel), sinks, scale)
    expected, size = (np.einsum("hsl,lhd->shd", weights, each_head(x, q.shape[1])) for x in (v, abs(v)))
    assert_close(o, expected, kernel.o, size, kernel.q.roundoff + 2**-18)
    if lse is not None:
        np.testing.assert_allclose(lse, expected_lse, atol=2e-5)


def offsets(lengths):
    return np.cumsum([0, *lengths])


def runs(lengths):
    return [slice(start, end) for start, end in zip(offsets(lengths), offsets(lengths)[1:])]


def paged(element, lengths, page, *shape):
    """Caches of shuffled pages, NaN where nothing was stored; their table; and each sequence's tokens."""
    most = -(-max(lengths) // page) + 1
    table = random.permutation(len(lengths) * most).reshape(-1, most)
    cache, tokens = np.full((table.size, page, *shape), np.nan), []
    for pages, length in zip(table, lengths):
        tokens.append(element.sample(length, *shape))
        cache[pages[np.arange(length) // page], np.arange(length) % page] = tokens[-1]
    return cache, table, tokens


# The queries and keys of each sequence, whether it is causal, its window, and whether it has sinks.
RAGGED = ([130, 0, 3], [133, 5, 1], 1, 0, False), ([5, 2], [150, 7], 1, 70, True), ([3], [9], 0, 0, False)


@checks("attention_varlen", "attention_paged")
def check_ragged_attention(kernel):
    D, H, G = head_size(kernel), 2, 1
    for queries, keys, causal, window, has_sinks in RAGGED:
        q = kernel.q.sample(sum(queries), H, D)
        sinks = kernel.sinks.sample(H) if has_sinks else None
        given = {"B": len(keys), "TOKENS": len(q), "MOST_QUERIES": max(queries), "H": H, "G": G}
        given |= {"WINDOW": window, "causal": causal, "scale": SCALE, "cap": cap_of(kernel), "sinks": sinks}
        given |= {
            "q": padded(q.reshape(len(q), -1), H * D + 8),
            "q_token": H * D + 8,
            "starts": offsets(queries),
        }
        if "paged" in kernel.words:
            cache, table, tokens = paged(kernel.k, keys, 16, 2, G, D)
            given |= {"k": cache[:, :, 0], "v": cache[:, :, 1], "pages": table, "lengths": keys}
            given |= {"PAGES": len(cache), "MOST_PAGES": table.shape[1], "k_scale": 0.5, "v_scale": 3}
            pairs = [(0.5 * each[:, 0], 3 * each[:, 1]) for each in tokens]
        else:
            k, v = kernel.k.sample(2, sum(keys), G, D)
            given |= {"k": k, "v": v, "key_starts": offsets(keys), "KEY_TOKENS": len(k), "kv_token": G * D}
            pairs = [(k[run], v[run]) for run in runs(keys)]
        result = kernel(o=q.shape, lse=(H, len(q)) if causal else None, **given)
        for run, (k, v) in zip(runs(queries), pairs):
            mask = visibility(len(q[run]), len(k), causal, window)
            lse = result["lse"][:, run] if causal else None
            assert_attended(result["o"][run], lse, kernel, q[run], k, v, mask, sinks)


@checks("attention_paged_decode")
def check_paged_decode(kernel):
    D = head_size(kernel)
    for lengths, H, G, window in ([290, 0], 4, 2, 0), ([100, 3], 17, 1, 37):
        B = len(lengths)
        q, sinks = kernel.q.sample(B, H, D), kernel.sinks.sample(H) if window else None
        cache, table, tokens = paged(kernel.k, lengths, 16, 2, G, D)
        given = {"k": cache[:, :, 0], "v": cache[:, :, 1], "pages": table, "lengths": lengths, "sinks": sinks}
        given |= {"B": B, "PAGES": len(cache), "MOST_PAGES": table.shape[1], "H": H, "G": G, "WINDOW": window}
        given |= {"q_token": H * D, "scale": SCALE, "cap": cap_of(kernel), "k_scale": 0.5, "v_scale": 3}
        result = kernel(q=q, o=q.shape, lse=(B, H), **given)
        for b, each in enumerate(tokens):
            o, lse, mask = result["o"][[b]], result["lse"][[b]].T, visibility(1, len(each), 1, window)
            assert_attended(o, lse, kernel, q[[b]], 0.5 * each[:, 0], 3 * each[:, 1], mask, sinks)


@checks("attention_mla_decode")
def check_mla_decode(kernel):
    for lengths, H in ([200, 0], 3), ([50], 20):
        B = len(lengths)
        q, (cache, table, tokens) = kernel.q.sample(B, H, 576), paged(kernel.cache, lengths, 64, 1, 576)
        given = {"B": B, "PAGES": len(cache), "MOST_PAGES": table.shape[1], "H": H, "scale": 1 / 16}
        given |= {"cache": cache, "pages": table, "lengths": lengths, "sinks": None}
        result = kernel(q=q, o=(B, H, 512), lse=(B, H), **given)
        for b, k in enumerate(tokens):
            o, lse = result["o"][[b]], result["lse"][[b]].T
            assert_attended(o, lse, kernel, q[[b]], k, k[..., :512], 0, None, 1 / 16)


@checks("attention_masked")
def check_masked_attention(kernel):
    D = head_size(kernel)
    for B, S, L, H, G, is_masked in (1, 1, 320, 4, 2, True), (2, 23, 136, 3, 1, True), (1, 2, 5, 1, 1, False):
        q, k, v = kernel.q.sample(B, S, H, D), kernel.k.sample(B, G, L, D), kernel.v.sample(B, L, G, D)
        mask = kernel.mask.sample(B, S, L) + visibility(S, L, 1, 200) if is_masked else np.zeros((B, S, L))
        if is_masked:
            mask[:, 1:2] = mask[:, :, -4:] = -np.inf
            v[:, -4:] = np.nan
        sinks = kernel.sinks.sample(H) if S == 1 else None
        given = {"B": B, "S": S, "L": L, "H": H, "G": G, "scale": SCALE, "cap": 0, "sinks": sinks}
        given |= {"q_batch": q[0].size, "q_token": H * D, "q_head": D, "mask_batch": S * L, "mask_token": L}
        given |= {"k_batch": k[0].size, "k_token": D, "k_head": L * D}
        given |= {"v_batch": v[0].size, "v_token": G * D, "v_head": D, "mask": mask if is_masked else None}
        result = kernel(q=q, k=k, v=v, o=q.shape, lse=(B, H, S), **given)
        for b in range(B):
            keys, values = k[b].swapaxes(0, 1), np.nan_to_num(v[b])
            assert_attended(result["o"][b], result["lse"][b], kernel, q[b], keys, values, mask[b], sinks)


@checks("attention_backward")
def check_attention_backward(kernel):
    D, H, G, cap, element = head_size(kernel), 2, 1, cap_of(kernel), kernel.q
    for queries, keys, causal, window, has_sinks in (([70, 0, 3], [73, 5, 1], 1, 0, False), *RAGGED[1:]):
        (q, d_o), (k, v) = element.sample(2, sum(queries), H, D), element.sample(2, sum(keys), G, D)
        sinks = random.normal(size=H) if has_sinks else None
        o, lse = np.zeros_like(q), np.zeros((H, len(q)))
        expected, sizes = ({"dq": 0 * q, "dk": 0 * k, "dv": 0 * v} for _ in range(2))
        for m, n in zip(runs(queries), runs(keys)):
            mask = visibility(len(q[m]), len(k[n]), causal, window)
            scores, p, lse[:, m] = softmax_of(q[m], k[n], mask, cap, sinks)
            o[m] = element.rounded(np.einsum("hsl,ld->shd", p, v[n, 0]))
            dp = np.einsum("shd,ld->hsl", d_o[m], v[n, 0]) - (d_o[m] * o[m]).sum(2).T[..., None]
            ds = SCALE * p * dp * (1 - (scores / cap) ** 2 if cap else 1)
            for sums, part in (expected, np.asarray), (sizes, abs):
                sums["dq"][m] = np.einsum("hsl,ld->shd", part(ds), part(k[n, 0]))
                sums["dk"][n, 0] = np.einsum("hsl,shd->ld", part(ds), part(q[m]))
                sums["dv"][n, 0] = np.einsum("hsl,shd->ld", p, part(d_o[m]))
        given = {"B": len(keys), "TOKENS": len(q), "KEY_TOKENS": len(k), "H": H, "G": G, "WINDOW": window}
        given |= {"MOST_QUERIES": max(queries), "MOST_KEYS": max(keys), "q_token": H * D, "kv_token": G * D}
        given |= {"starts": offsets(queries), "key_starts": offsets(keys), "causal": causal}
        given |= {"dq": q.shape, "dk": k.shape, "dv": v.shape, "scale": SCALE, "cap": cap}
        for name, actual in kernel(q=q, k=k, v=v, o=o, d_o=d_o, lse=lse, **given).items():
            assert_close(actual, expected[name], element, sizes[name] + 0.01, element.roundoff + 2**-16)


@checks("paged_kv_scatter")
def check_paged_kv_scatter(kernel):
    (k, v), slots, cache = kernel.k.sample(2, 3, 1040), [17, -1, 2], kernel.k_cache.sample(32, 1032)
    given = {"TOKENS": 3, "SLOTS": 32, "N": 1032, "pitch": 1040, "k_scale": 0.5, "v_scale": 4}
    result = kernel(k=k, v=v, slots=slots, k_cache=cache, v_cache=cache, **given)
    for name, tokens in ("k_cache", k / 0.5), ("v_cache", v / 4):
        cache[[17, 2]] = kernel.k_cache.rounded(tokens[[0, 2], :1032])
        np.testing.assert_array_equal(result[name], cache)
