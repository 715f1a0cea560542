kernel: layer_norm
include: [strided_layernorm.yaml]
variants: {}
