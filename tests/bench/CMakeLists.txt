find_package(Python3 3.11 QUIET COMPONENTS Interpreter)

# add_bench_test(NAME NEEDS TESTS...), where NEEDS is a shell command that fails if it must be skipped.
function(add_bench_test name needs)
  if(NOT Python3_FOUND)
    ptxloom_skip_test(${name} "Python 3.11")
    return()
  endif()
  add_test(NAME ${name} COMMAND sh -c "${needs} || exit 77; exec \"$0\" -B -m unittest \"$@\""
    "${Python3_EXECUTABLE}" ${ARGN} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES
    SKIP_RETURN_CODE 77 ENVIRONMENT "PTXLOOM_BUILD_DIR=${PROJECT_BINARY_DIR}")
endfunction()

add_bench_test(ptxas.hazards "command -v ptxas && command -v nvdisasm" test_hazards)
set_tests_properties(ptxas.hazards PROPERTIES LABELS ptxas)

if(NOT PTXLOOM_SANITIZE) # Python cannot load a sanitized emulator.
  set(imports "\"$0\" -c 'import numpy, gguf'")
  add_bench_test(bench.gpu "${imports}" test_gpu.CommandTest test_gpu.MeasureTest)
  if(Python3_FOUND)
    add_bench_test(slow.bench.triton "${imports} && command -v ptxas" test_gpu.SlowTest
      CONFIGURATIONS slow)
  endif()
endif()
