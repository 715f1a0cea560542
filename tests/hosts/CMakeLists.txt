# ptxloom for another host, cross-built and run under an emulator of that host. .ci/run builds this
# folder as a project of its own; it has no part in ptxloom's build.
#
# NATIVE is a ptxloom program for this machine, and YAML_SOURCE a folder of libyaml's sources.
if(TARGET ptxloom::runtime)
  return()
endif()
cmake_minimum_required(VERSION 3.21)
project(hosts C)
file(REAL_PATH ../.. root)

set(BUILD_TESTING OFF CACHE BOOL "" FORCE)
add_subdirectory("${YAML_SOURCE}" libyaml EXCLUDE_FROM_ALL)
set(YAML_INCLUDE_DIR "${YAML_SOURCE}/include" CACHE PATH "")
set(YAML_LIBRARY yaml)
add_subdirectory("${root}" ptxloom)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${ptxloom_BINARY_DIR}/bin")
enable_testing()
foreach(name IN ITEMS demo specialize)
  add_subdirectory("${root}/examples/${name}" ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT PTXLOOM_DRIVER=emulator)
endforeach()

add_test(NAME same_bytes COMMAND bash "${PROJECT_SOURCE_DIR}/same_bytes.sh" "${root}" "${NATIVE}"
  ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:ptxloom_cli>)

foreach(name IN ITEMS attention matmul q4_k_gemv)
  add_test(NAME examples.${name}
    COMMAND ptxloom_cli test "${root}/tests/examples/${name}.yaml" --written)
endforeach()
foreach(name IN ITEMS cast_edges every_cast histogram integer_operations math_functions)
  add_test(NAME kernels.${name}
    COMMAND ptxloom_cli test "${root}/tests/kernels/${name}.yaml" --sample)
endforeach()
