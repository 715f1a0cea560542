# The ptxloom program, checked from outside with NumPy.

find_package(Python3 3.11 QUIET COMPONENTS Interpreter)
set(no_numpy TRUE)
if(Python3_FOUND)
  execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import numpy"
    RESULT_VARIABLE no_numpy OUTPUT_QUIET ERROR_QUIET)
endif()

function(add_numpy_test name module)
  if(no_numpy)
    ptxloom_skip_test(numpy.${name} "Python 3.11 with NumPy")
    return()
  endif()
  add_test(NAME numpy.${name} COMMAND "${Python3_EXECUTABLE}" -B -m unittest ${module}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(numpy.${name} PROPERTIES
    LABELS numpy  ENVIRONMENT "PTXLOOM=$<TARGET_FILE:ptxloom_cli>;${ARGN}")
endfunction()

add_numpy_test(examples test_examples)
add_numpy_test(examples.sm_80 test_examples TARGET=sm_80 PTXLOOM_DRIVER=emulator)
add_numpy_test(language test_language)
add_numpy_test(language.sm_80 test_language TARGET=sm_80 PTXLOOM_DRIVER=emulator)
add_numpy_test(run test_run)
add_numpy_test(test test_test)
add_numpy_test(check test_check)
add_numpy_test(measure test_measure PTXLOOM_DRIVER=emulator IDLE_DRIVER=$<TARGET_FILE:idle_driver>)

find_program(PTXLOOM_TEST_PTXAS ptxas)
find_program(PTXLOOM_TEST_NVDISASM nvdisasm)
if(PTXLOOM_TEST_PTXAS AND PTXLOOM_TEST_NVDISASM)
  add_numpy_test(costs test_costs PTXAS=${PTXLOOM_TEST_PTXAS} NVDISASM=${PTXLOOM_TEST_NVDISASM})
else()
  ptxloom_skip_test(numpy.costs "ptxas and nvdisasm")
endif()
