ptxloom_add_kernels(compiler_library_kernels PREFIX built
  SPECS "${PROJECT_SOURCE_DIR}/specs/rows/swiglu.yaml")
foreach(name IN ITEMS api cache)
  ptxloom_add_unit_test(compiler_library.${name} SOURCES ${name}_test.c
    LIBRARIES ptxloom::compiler compiler_library_kernels)
endforeach()
add_test(NAME compiler_library.leaks COMMAND test_compiler_library_cache 300)
add_test(NAME slow.compiler_library.leaks CONFIGURATIONS slow
  COMMAND test_compiler_library_cache 10000)

add_test(NAME compiler_library.exports COMMAND sh -c [[
  "$0" -g --defined-only "$1" >symbols && grep -q ' ptxloom_compile$' symbols &&
    ! grep ' [A-Z] ' symbols | grep -v ' ptxloom_' &&
    ! "$0" -u "$1" | grep -E ' (_?exit|abort|stdout|stderr|printf|puts)$']]
  "${CMAKE_NM}" $<TARGET_FILE:ptxloom::compiler>)
