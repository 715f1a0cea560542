# `splits` as a spec writes it: on each kind of reduction, in a pass among others.
kernel: splits
tiles: {BN: 32, BK: 16}
define: {TOP: 9223372036854775807}
params:
  x: in i32[K, N]
  lowest, spread, scaled: out i32[N]
  found: out i64[2, N]
  K, N: dim
scratch:
  doubled: i32[K, N]
passes:
  double:
    grid: {n: N by BN, k: K}
    body:
      - doubled[k, n] = 2 * (x[k, n] % 1000)
  reduce:
    grid: {n: N by BN}
    body:
      - least[n] = min[k in K by BK](doubled[k, n])
      - lowest[n] = least[n]
      - total[n] = i32(5)
      - for: k in 2..K
        do:
          - total[n] -= doubled[k, n] - least[n] if k % 3 != 0
      - spread[n] = max[k in TOP - K..TOP by BK](doubled[k - (TOP - K), n]) - least[n]
      - scaled[n] = total[n]
      # With many ties, of which the first must win.
      - found[0, n] = argmax[k in K by BK](doubled[k, n] % 6)
      - found[1, n] = argmin[k in 1..K](f16(doubled[k, n] % 8))
schedules:
  - when: K > 40
    reduce: {splits: "min(2 * SMS, K / 8)"}
  - {splits: 3}
tests:
  - {K: 3, N: 1, x: [[4], [1], [9]], expect: {lowest: [2], spread: [16], scaled: [-11], found: [[0], [1]]}}
  - {K: 77, N: 37}
