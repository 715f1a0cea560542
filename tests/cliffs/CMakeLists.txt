# Ordinary kernels that are easy to compile to slow code. Only `ctest -C slow` runs these.

file(GLOB specs CONFIGURE_DEPENDS *.yaml)
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  ptxloom_add_spec_test(slow.cliffs.${stem} "${spec}" SLOW)
endforeach()

ptxloom_add_python_test(slow.ptxas.cliffs costs.py $<TARGET_FILE:ptxloom_cli> SLOW
  PROGRAMS ptxas nvdisasm)
