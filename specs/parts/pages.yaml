# A paged cache: token n of sequence b lies in page pages[b, n / PAGE]. Its elements are worth k_scale and
# v_scale times what they hold, which lets them be fp8.

define:
  PAGE: 16
  SCALE: scale * k_scale
  GAIN: v_scale
  KEYS: clamped(lengths[b], 0, MOST_PAGES * PAGE)
  key(n, d): k[pages[b, n / PAGE], n % PAGE, g, d]
  value(n, d): v[pages[b, n / PAGE], n % PAGE, g, d]

require:
  - k_scale > 0

variants:
  d64_f16: {D: 64, T: f16}
  d64_bf16: {D: 64, T: bf16}
  d128_f16: {D: 128, T: f16}
  d128_bf16: {D: 128, T: bf16}
  d256_bf16: {D: 256, T: bf16}
  d128_e4m3_bf16: {D: 128, T: bf16, STORED: e4m3}
  d128_bf16_capped: {D: 128, T: bf16, CAPPED: true}
  d256_bf16_capped: {D: 256, T: bf16, CAPPED: true}
