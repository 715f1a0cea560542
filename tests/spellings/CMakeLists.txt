# Each spec here is gemm.yaml or attention.yaml, spelt another way or with one thing added.

find_package(Python3 3.11 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  ptxloom_skip_test(ptxas.spellings "Python 3.11")
  return()
endif()

foreach(target IN ITEMS sm_80 sm_90a)
  add_test(NAME ptxas.spellings.${target} COMMAND sh -c
    "command -v ptxas && command -v nvdisasm || exit 77; exec \"$0\" -B -m unittest costs_test"
    "${Python3_EXECUTABLE}" WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(ptxas.spellings.${target} PROPERTIES LABELS ptxas SKIP_RETURN_CODE 77
    ENVIRONMENT "PTXLOOM=$<TARGET_FILE:ptxloom_cli>;TARGET=${target}")
endforeach()
