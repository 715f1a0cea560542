kernel: sample
doc: >-
  Draws a token from each row of logits. They are divided by temperature. The top_k likeliest are kept, or all if
  that is 0; and of those, the fewest likeliest that hold top_p of their probability. Tokens that tie with the last
  one kept, to 5 parts in a million, are kept too. Taken in the order of their numbers, the token is the first at
  which the kept probability passes draw, a uniform number from 0 up to 1. A temperature of 0 gives the first
  largest logit. A row with a NaN, or with nothing above -inf, gives -1.

# Nothing is sorted. A token's rank is how far its probability lies below the likeliest's, in 22 bits, and a cut is
# found from two histograms: of the ranks' high halves, and of the low halves in the bin that the cut falls in.
# Weights are whole numbers, so their sums are the same in any order.
define:
  T: f32
  BINS: 2048
  CHUNKS: ceil_div(V, CHUNK)
  chunk: first(i) / CHUNK
  PEAK: max[c in CHUNKS by 64](peaks[r, c])
  halvings(logit): where(logit == peak and peak > -inf, 0,
    (peak - logit) * where(temperature[r] > 0, 1.4426950408889634 / temperature[r], inf))
  rank(i): where(halvings(logits[r, i]) < 32, i32(halvings(logits[r, i]) * 131072), BINS * BINS)
  weight(rank): i64(exp2(32 - f32(rank) * (1.0 / 131072)))
  kept_weight(i): where(rank(i) <= cuts[r], weight(rank(i)), 0)
  fine_mass(fine, high): fine[r, bin] * weight(high * BINS + bin)
  # The first bin at which a running sum reaches the goal, or else the last.
  reaching(amount, goal): min(BINS - 1, sum[bin](cumsum[bin](amount) < goal))
  below(amount, end): sum[bin](where(bin < end, amount, 0))
  WANTED: where(top_k[r] > 0, top_k[r], 0x7fffffff)
  fraction(share, total): f64(max(0, min(share, 1))) * total
tiles: {CHUNK: 8192}

params:
  logits: in T[ROWS, V]
  temperature, top_p, draw: in f32[ROWS]
  top_k: in i32[ROWS]
  token: out i64[ROWS]
  ROWS, V: dim
require:
  - V >= 1 and V <= 1 << 20

scratch:
  peaks: f32[ROWS, CHUNKS]
  counts, k_counts, p_counts: i32[ROWS, BINS]
  masses: i64[ROWS, BINS]
  k_bins, k_cuts, p_bins, cuts: i32[ROWS]
  goals: i64[ROWS]
  totals: i64[ROWS, CHUNKS]

passes:
  find_peak:
    grid: {i: V by CHUNK, r: ROWS}
    axes: {bin: BINS}
    body:
      - peaks[r, chunk] = max[i](logits[r, i])
      - if: chunk == 0
        then:
          - counts[r, bin] = 0
          - masses[r, bin] = 0
          - k_counts[r, bin] = 0
          - p_counts[r, bin] = 0
  count:
    grid: {i: V by CHUNK, r: ROWS}
    axes: {bin: BINS}
    shared:
      own_counts: i32[BINS]
      own_masses: i64[BINS]
    body:
      - peak = PEAK
      - own_counts[bin] = 0
      - own_masses[bin] = 0
      - atomic own_counts[rank(i) / BINS] += 1 if rank(i) < BINS * BINS
      - atomic own_masses[rank(i) / BINS] += weight(rank(i)) if rank(i) < BINS * BINS
      - atomic counts[r, bin] += own_counts[bin] if own_counts[bin] != 0
      - atomic masses[r, bin] += own_masses[bin] if own_counts[bin] != 0
  cut_top_k:
    grid: {i: V by CHUNK, r: ROWS}
    axes: {bin: BINS}
    body:
      - peak = PEAK
      - high = reaching(counts[r, bin], WANTED)
      - atomic k_counts[r, rank(i) % BINS] += 1 if rank(i) / BINS == high
      - k_bins[r] = high if chunk == 0
  cut_top_p:
    grid: {i: V by CHUNK, r: ROWS}
    axes: {bin: BINS}
    body:
      - peak = PEAK
      - k_low = reaching(k_counts[r, bin], WANTED - below(counts[r, bin], k_bins[r]))
      - mass = below(masses[r, bin], k_bins[r]) + below(fine_mass(k_counts, k_bins[r]), k_low + 1)
      - goal = i64(ceil(fraction(top_p[r], mass)))
      - high = reaching(masses[r, bin], goal)
      - atomic p_counts[r, rank(i) % BINS] += 1 if rank(i) / BINS == high
      - if: chunk == 0
        then:
          - k_cuts[r] = k_bins[r] * BINS + k_low
          - p_bins[r] = high
          - goals[r] = goal
  weigh:
    grid: {i: V by CHUNK, r: ROWS}
    axes: {bin: BINS}
    body:
      - peak = PEAK
      - low = reaching(fine_mass(p_counts, p_bins[r]), goals[r] - below(masses[r, bin], p_bins[r]))
      - cut = min(k_cuts[r], p_bins[r] * BINS + low)
      - totals[r, chunk] = sum[i](where(rank(i) <= cut, weight(rank(i)), 0))
      - cuts[r] = cut if chunk == 0
  pick:
    grid: {r: ROWS}
    axes: {piece: (1 << 20) / CHUNK}
    body:
      - peak = PEAK
      - mass = sum[piece](totals[r, piece])
      - goal = min(mass - 1, i64(fraction(where(temperature[r] > 0, draw[r], 0), mass)))
      - passed = sum[piece](cumsum[piece](totals[r, piece]) <= goal)
      - rest = goal - sum[piece](where(piece < passed, totals[r, piece], 0))
      - found = -1
      - for: i in passed * CHUNK..min(V, (passed + 1) * CHUNK) by CHUNK
        do:
          - found = first(i) + sum[i](cumsum[i](kept_weight(i)) <= rest)
      - token[r] = where(mass > 0, found, -1)

variants:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}

schedules:
  - {warps: 8}

tests:
  - {ROWS: 4, V: 4, logits: [[0, 2, 1, 2], [0, 2, 1, 2], [0, 2, 1, 3], [-inf, -inf, -inf, -inf]],
     temperature: [0, 1, 1, 1], top_k: [0, 3, 0, 0], top_p: [1, 1, 0.7, 1], draw: [0.9, 0.5, 0.1, 0.5],
     expect: {token: [1, 2, 1, -1]}}
