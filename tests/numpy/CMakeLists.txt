# The ptxloom program, checked from outside with NumPy.

function(add_numpy_test name module)
  ptxloom_add_python_test(numpy.${name} -m unittest ${module} PYTHON 3.11 MODULES numpy
    LABELS numpy ENVIRONMENT PTXLOOM=$<TARGET_FILE:ptxloom_cli> ${ARGN})
endfunction()

add_numpy_test(examples test_examples)
add_numpy_test(examples.sm_80 test_examples TARGET=sm_80 PTXLOOM_DRIVER=emulator)
add_numpy_test(language test_language)
add_numpy_test(language.sm_80 test_language TARGET=sm_80 PTXLOOM_DRIVER=emulator)
add_numpy_test(run test_run)
add_numpy_test(test test_test)
add_numpy_test(check test_check)
add_numpy_test(measure test_measure PTXLOOM_DRIVER=emulator IDLE_DRIVER=$<TARGET_FILE:idle_driver>)
add_numpy_test(costs test_costs PROGRAMS ptxas nvdisasm)
