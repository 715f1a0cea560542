kernel: rms_norm
include: [strided_rmsnorm.yaml]
variants: {}
