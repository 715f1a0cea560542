# Ordinary kernels that are easy to compile to slow code. Only `ctest -C slow` runs these.

file(GLOB specs CONFIGURE_DEPENDS *.yaml)
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  add_test(NAME slow.cliffs.${stem} CONFIGURATIONS slow COMMAND ptxloom_cli test "${spec}")
endforeach()

find_package(Python3 3.11 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME slow.ptxas.cliffs CONFIGURATIONS slow
    COMMAND "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/costs.py" $<TARGET_FILE:ptxloom_cli>)
endif()
