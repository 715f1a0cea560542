kernel: radix_pass
doc: One stable pass of a radix sort in one block, with counts in a shared tensor.
params:
  keys: in u32[N]
  sorted: out u32[N]
  N: dim
  shift: i32
shared:
  next: i32[16]
axes: {bin: 16}
body:
  - next[bin] = 0
  - for: i in N by 256
    do:
      - atomic next[keys[i] >> shift & 15] += 1
  - next[bin] = cumsum[bin](next[bin]) - next[bin]
  - for: i in N by 256
    do:
      - digit[i] = keys[i] >> shift & 15
      - rank[bin, i] = cumsum[i](digit[i] == bin)
      - sorted[next[digit[i]] + rank[digit[i], i] - 1] = keys[i]
      - next[bin] += rank[bin, last(i)]
tests:
  - {N: 4, shift: 4, keys: [0x21, 0x12, 0x23, 0x04], expect: {sorted: [0x04, 0x12, 0x21, 0x23]}}
  - {N: 700, shift: 8}
