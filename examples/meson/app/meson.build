# Meson writes a folder's outputs to the same folder of the build, so this gives <app/saxpy.h>.
spec = files('../../own_spec/saxpy.yaml')
saxpy = custom_target(
  input: spec,
  output: ['saxpy.c', 'saxpy.h'],
  depfile: 'saxpy.d',
  command: [ptxloom, 'build', '@INPUT@', '-o', '@OUTDIR@', '--prefix', 'app', '--depfile', '@DEPFILE@'],
)
