# Builds the program of ../own_spec against an install:
#
#     PKG_CONFIG_PATH=PREFIX/lib/pkgconfig meson setup build && meson test -C build
project('own_spec', 'c')

runtime = dependency('ptxloom')
ptxloom = find_program(runtime.get_variable('ptxloom'))
subdir('app')
program = executable('own_spec', '../own_spec/main.c', saxpy, dependencies: runtime)

test('saxpy', ptxloom, args: ['test', spec])
test('own_spec', program)
