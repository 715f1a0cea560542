kernel: histogram
doc: >-
  Counts the elements in each of BINS bins of one width, the first of which starts at low. Elements outside them
  all are not counted, nor is NaN.
include: [../parts/spans.yaml]

define:
  T: f32
  SCALAR: where(T == f32, f32, i32)
  LOCAL_BINS: where(T == u8, 256, 4096) # More than these are counted straight in global memory.
  float_bin(v): i32(divide(v - low, width))
  integer_bin(v): u32(v - low) / u32(width)
  bin_of: where(T == f32, float_bin, integer_bin)

params:
  x: in T[N]
  counts: inout u64[BINS]
  N, BINS: dim
  low, width: SCALAR
require:
  - width > 0 and BINS < 1 << 31

passes:
  clear:
    grid: {b: BINS by 1024}
    body:
      - counts[b] = 0
  count:
    grid: {part: PARTS}
    axes: {byte: 256}
    shared:
      own: u32[LOCAL_BINS]
    body:
      - if: T == u8
        then:
          # Each value is counted by itself, and only then put in its bin.
          - own[byte] = 0
          - for: i in FROM..TO by WIDTH
            do:
              - atomic own[i32(x[i])] += 1
          - atomic counts[bin_of(SCALAR(byte))] += own[byte]
              if own[byte] != 0 and byte >= low and bin_of(SCALAR(byte)) < BINS
      - if: T != u8 and BINS <= LOCAL_BINS
        then:
          - for: b in BINS by 256
            do:
              - own[b] = 0
          - for: i in FROM..TO by WIDTH
            do:
              - atomic own[bin_of(x[i])] += 1 if x[i] >= low and bin_of(x[i]) < BINS
          - for: b in BINS by 256
            do:
              - atomic counts[b] += own[b] if own[b] != 0
      - if: T != u8 and BINS > LOCAL_BINS
        then:
          - for: i in FROM..TO by WIDTH
            do:
              - atomic counts[bin_of(x[i])] += 1 if x[i] >= low and bin_of(x[i]) < BINS

variants:
  f32: {T: f32}
  i32: {T: i32}
  u8: {T: u8}

tests:
  - {N: 5000, BINS: 20, low: 3, width: 4, x: "random(0, 100)"}
  - {N: 50, BINS: 4100, low: 0, width: 1, x: "random(0, 100)"}
