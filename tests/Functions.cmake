# The kinds of test that the folders here add. All but a unit test take these arguments too:
#
#   SLOW                       only `ctest -C slow` runs it
#   LABELS label...
#   ENVIRONMENT NAME=VALUE...

find_package(Python3 3.10 QUIET COMPONENTS Interpreter)

# It takes the three above from its caller's arg_ variables. Exit status 77 shows as skipped.
function(add_test_with_arguments name)
  if(arg_SLOW)
    set(configurations CONFIGURATIONS slow)
  endif()
  add_test(NAME ${name} ${configurations} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    SKIP_RETURN_CODE 77 LABELS "${arg_LABELS}" ENVIRONMENT "${arg_ENVIRONMENT}")
endfunction()

# ptxloom_add_unit_test(NAME SOURCES file... [LIBRARIES target...])
# A cmocka program and its CTest case. Exit status 77 shows as skipped.
function(ptxloom_add_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  string(REPLACE "." "_" target "test_${name}")
  add_executable(${target} ${arg_SOURCES})
  ptxloom_configure_target(${target})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} ptxloom_base PkgConfig::CMOCKA m)
  add_test(NAME ${name} COMMAND ${target})
  set_tests_properties(${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77)
endfunction()

# ptxloom_add_spec_test(NAME ARGUMENT... [TARGET target])
# `ptxloom test` with these arguments. With a target it runs on the emulator, even beside a GPU.
function(ptxloom_add_spec_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SLOW TARGET "LABELS;ENVIRONMENT")
  if(arg_TARGET)
    list(APPEND arg_UNPARSED_ARGUMENTS --target ${arg_TARGET})
    list(APPEND arg_ENVIRONMENT PTXLOOM_DRIVER=emulator)
  endif()
  add_test_with_arguments(${name} ptxloom_cli test ${arg_UNPARSED_ARGUMENTS})
endfunction()

# ptxloom_add_ptxas_test(NAME SPEC TARGETS target... [MOST_SPILLED bytes])
# assemble.sh on the spec.
function(ptxloom_add_ptxas_test name spec)
  cmake_parse_arguments(PARSE_ARGV 2 arg SLOW MOST_SPILLED "TARGETS;LABELS;ENVIRONMENT")
  list(APPEND arg_LABELS ptxas)
  if(arg_MOST_SPILLED)
    list(APPEND arg_ENVIRONMENT MOST_SPILLED=${arg_MOST_SPILLED})
  endif()
  add_test_with_arguments(${name} "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/assemble.sh"
    $<TARGET_FILE:ptxloom_cli> "${spec}" ${arg_TARGETS})
endfunction()

# ptxloom_add_python_test(NAME ARGUMENT... [PYTHON version] [MODULES name...] [PROGRAMS name...]
#                         [ON_ANY_DEVICE])
# Python with these arguments, in the source folder. It is skipped without those modules and programs.
function(ptxloom_add_python_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SLOW;ON_ANY_DEVICE" PYTHON
    "MODULES;PROGRAMS;LABELS;ENVIRONMENT")
  if(NOT arg_PYTHON)
    set(arg_PYTHON 3.10)
  endif()
  list(JOIN arg_MODULES " " modules)
  list(JOIN arg_PROGRAMS " " programs)
  set(command sh "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run_python.sh" "${Python3_EXECUTABLE}"
    ${arg_UNPARSED_ARGUMENTS})
  if(NOT Python3_FOUND OR Python3_VERSION VERSION_LESS arg_PYTHON)
    set(command sh -c "echo 'This needs Python ${arg_PYTHON}.' && exit 77")
  elseif(arg_ON_ANY_DEVICE)
    list(PREPEND command ${on_any_device})
  endif()
  list(APPEND arg_ENVIRONMENT "NEEDED_MODULES=${modules}" "NEEDED_PROGRAMS=${programs}")
  add_test_with_arguments(${name} ${command})
  set_tests_properties(${name} PROPERTIES WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()
