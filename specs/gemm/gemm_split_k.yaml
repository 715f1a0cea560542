kernel: gemm_split_k
doc: >-
  The same as gemm, for a small result and a long K. Blocks share out K, and a second pass adds
  their sums in a fixed order, so every launch gives the same bits.
include: [gemm.yaml]

define:
  # Enough blocks to fill a device, but no part so short that its pipeline never fills.
  PARTS: max(1, min(K / 256, 512 / (ceil_div(M, 64) * ceil_div(N, 64))))
  SPAN: ceil_div(K, PARTS * 64) * 64
tiles: {BM: 64, BN: 64, DEPTH: 128}

scratch:
  partial: SCALAR[PARTS, M, N]

passes:
  multiply:
    grid: {m: M by BM, n: N by BN, part: PARTS}
    body:
      - partial[part, m, n] = sum[k in part * SPAN..min(K, (part + 1) * SPAN) by BK](
          operand(a[m, k]) * operand(b[k, n]))
  add:
    grid: {n: N by 128, m: M by 4}
    body:
      - result[m, n] = times_alpha(sum[part in PARTS](partial[part, m, n]))
      - if: beta != 0
        then:
          - result[m, n] += beta * c[m, n]
      - c[m, n] = result[m, n]

variants:
  f32_rrr: {T: f32}
  f16_rcr: {T: f16, B_ORDER: COLUMN_MAJOR}
  bf16_rcr: {T: bf16, B_ORDER: COLUMN_MAJOR}
  bf16_crr: {T: bf16, A_ORDER: COLUMN_MAJOR}

schedules:
  - {when: M <= 16, BM: 16, warps: 4, stages: 4}
  - {warps: 4, stages: 3}

tests:
  - {M: 19, N: 8, K: 520, lda: 528, ldb: 528, ldc: 72, alpha: 2, beta: -1}
  - {M: 3, N: 5, K: 801, lda: 801, ldb: 803, ldc: 5, alpha: 1, beta: 0}
