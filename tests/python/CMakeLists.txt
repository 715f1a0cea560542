# The Python package as it stands in the build tree. .ci/run also installs it with pip.

if(PTXLOOM_SANITIZE) # Python cannot load a sanitized library.
  return()
endif()

# The test is skipped unless Python can run the statement `needs`.
function(add_python_test name needs)
  add_test(NAME python.${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMAND sh -c
    [["$0" -c "$1" || exit 77; PYTHONPATH=$2:$PYTHONPATH exec "$0" -B -m unittest "$3"]]
    "${Python3_EXECUTABLE}" "${needs}" "${PROJECT_BINARY_DIR}/python" test_${name})
  set_tests_properties(python.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS python)
endfunction()

add_python_test(package "import numpy")
add_python_test(dlpack "import numpy")
set_property(TEST python.dlpack PROPERTY ENVIRONMENT PTXLOOM_DRIVER=emulator PTXLOOM_EMULATOR_DEVICES=2)
add_python_test(torch "exit(not __import__('torch').cuda.is_available())")
set_property(TEST python.torch APPEND PROPERTY LABELS may_skip)
