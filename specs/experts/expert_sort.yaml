kernel: expert_sort
doc: >-
  Sorts the choices that expert_route made by expert, stably. Choice j of token t is number t TOP + j. order
  lists the numbers, with expert e's from ends[e - 1] up to ends[e], and places says where each stands in
  that list. A choice that names no expert is left out, and its place is -1.

define:
  CHOICES: TOKENS * TOP
  chosen(i): experts[i / TOP, i % TOP]
tiles: {WIDTH: 4096}

params:
  experts: in i32[TOKENS, TOP] strides [pitch, 1]
  order: out i32[CHOICES]
  places: out i32[CHOICES] optional
  ends: out i32[E]
  TOKENS, TOP, E, pitch: dim
require:
  - E >= 1 and CHOICES < 1 << 31

grid: {e: E}
body:
  - end = sum[i in CHOICES by WIDTH](chosen(i) >= 0 and chosen(i) < e)
  - for: i in CHOICES by WIDTH
    do:
      - place[i] = end + cumsum[i](chosen(i) == e) - 1
      - order[place[i]] = i if chosen(i) == e
      - places[i] = where(chosen(i) == e, place[i], -1)
          if chosen(i) == e or (e == 0 and (chosen(i) < 0 or chosen(i) >= E))
      - end += sum[i](chosen(i) == e)
  - ends[e] = end

schedules:
  - {when: CHOICES <= 256, WIDTH: 256, warps: 1}
  - {warps: 16}

tests:
  - {TOKENS: 3, TOP: 2, E: 4, pitch: 3, experts: [[3, 0], [0, 9], [1, 3]], order: [0, 0, 0, 0, 0, 7],
     expect: {order: [1, 2, 4, 0, 5, 7], places: [3, 0, 1, -1, 2, 4], ends: [2, 3, 3, 5]}}
  - {TOKENS: 100, TOP: 3, E: 3, pitch: 3, experts: "random(0, 3)"}
