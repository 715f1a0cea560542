kernel: functions
doc: Every math function, in the order of the table in math_test.c.

define:
  T: f32

params:
  x, y: in T[N]
  results: out T[23, N]
  N: dim

grid: {i: N by 128}
body:
  - results[0, i] = exp(x[i])
  - results[1, i] = exp2(x[i])
  - results[2, i] = log(x[i])
  - results[3, i] = log2(x[i])
  - results[4, i] = pow(x[i], y[i])
  - results[5, i] = sqrt(x[i])
  - results[6, i] = rsqrt(x[i])
  - results[7, i] = sin(x[i])
  - results[8, i] = cos(x[i])
  - results[9, i] = tanh(x[i])
  - results[10, i] = erf(x[i])
  - results[11, i] = x[i] % y[i]
  - results[12, i] = log1p(x[i])
  - results[13, i] = expm1(x[i])
  - results[14, i] = tan(x[i])
  - results[15, i] = asin(x[i])
  - results[16, i] = acos(x[i])
  - results[17, i] = atan(x[i])
  - results[18, i] = atan2(x[i], y[i])
  - results[19, i] = sinh(x[i])
  - results[20, i] = cosh(x[i])
  - results[21, i] = erfc(x[i])
  - results[22, i] = fast_tanh(x[i])

variants:
  f32: {T: f32}
  f64: {T: f64}

schedules:
  - {warps: 4}
