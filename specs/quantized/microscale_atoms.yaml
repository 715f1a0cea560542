kernel: microscale_atoms
doc: As microscale, with the scales in atoms of 128 rows by 4. It leaves their padding as it was.
include: [../parts/microscaled_rows.yaml]
define:
  stored_scale: in_atoms(scales, m, run)
params:
  x: in bf16[M, K]
  codes: out CODE[M, K]
  scales: out SCALE[ceil_div(M, 128), ceil_div(K, 4 * RUN), 32, 4, 4]
  M, K: dim
  gain: f32
