if(NOT TARGET ptxloom_kernels OR PTXLOOM_KERNELS)
  return()
endif()

add_executable(test_library_faults faults_test.c)
ptxloom_configure_target(test_library_faults)
target_link_libraries(test_library_faults PRIVATE ptxloom::kernels PkgConfig::CMOCKA m)
add_test(NAME library.faults COMMAND ${on_any_device} $<TARGET_FILE:test_library_faults>)

# ---- Spills in fast entries. It takes minutes for each target, so only `ctest -C slow` runs it. ----

file(GLOB specs CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/specs/*/*.yaml")
list(FILTER specs EXCLUDE REGEX "/parts/")
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  add_test(NAME slow.ptxas.${stem} CONFIGURATIONS slow COMMAND
    "${PROJECT_SOURCE_DIR}/tests/examples/assemble.sh" $<TARGET_FILE:ptxloom_cli> "${spec}"
    sm_80 sm_89 sm_90a)
  if(stem MATCHES "^(attention_(backward|masked|paged|varlen)|expert_gate_up|sample)$")
    set_tests_properties(slow.ptxas.${stem} PROPERTIES ENVIRONMENT MOST_SPILT=128)
  endif()
endforeach()

# ---- Sectors and bank conflicts ----

find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME library.traffic COMMAND "${Python3_EXECUTABLE}" -B -m unittest traffic_test
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(library.traffic PROPERTIES LABELS unsanitized
    ENVIRONMENT PTXLOOM=$<TARGET_FILE:ptxloom_cli>)
else()
  ptxloom_skip_test(library.traffic "Python 3")
endif()

# ---- Other head sizes and masks, made as the manual says ----

add_test(NAME library.head_sizes COMMAND ptxloom_cli test --written
  "${CMAKE_CURRENT_SOURCE_DIR}/head_sizes.yaml" "${CMAKE_CURRENT_SOURCE_DIR}/decode_head_sizes.yaml")
add_test(NAME library.windowed COMMAND ptxloom_cli test --written
  "${CMAKE_CURRENT_SOURCE_DIR}/windowed.yaml")
add_test(NAME library.head_sizes.sm_86 COMMAND ptxloom_cli test --written --target sm_86
  "${CMAKE_CURRENT_SOURCE_DIR}/head_sizes.yaml")
set_tests_properties(library.head_sizes.sm_86 PROPERTIES ENVIRONMENT PTXLOOM_DRIVER=emulator)

# ---- The catalogue ----

add_executable(print_catalogue catalogue.c)
ptxloom_configure_target(print_catalogue)
target_link_libraries(print_catalogue PRIVATE ptxloom_frontend)
set(print "export LC_ALL=C && \"$0\" specs/*/*.yaml")
add_custom_target(catalogue
  sh -c "${print} > \"$1\" && cp \"$1\" docs/catalogue.md" $<TARGET_FILE:print_catalogue>
    "${CMAKE_CURRENT_BINARY_DIR}/catalogue.md"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM)
add_test(NAME library.catalogue_is_fresh
  COMMAND sh -c "${print} | diff -u docs/catalogue.md -" $<TARGET_FILE:print_catalogue>
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

# ---- What one kernel adds to a program ----

foreach(name no_kernel one_kernel)
  add_executable(${name} one_kernel.c)
  ptxloom_configure_target(${name})
  target_link_libraries(${name} PRIVATE ptxloom::kernels)
  target_link_options(${name} PRIVATE -s)
endforeach()
target_compile_definitions(one_kernel PRIVATE WITH_CALL)
add_test(NAME library.size COMMAND sh -c
  "added=$(($(wc -c < \"$1\") - $(wc -c < \"$0\"))) && echo $added bytes && test $added -lt 300000"
  $<TARGET_FILE:no_kernel> $<TARGET_FILE:one_kernel>)

# ---- Against NumPy ----

# Every launcher and the runtime, for Python to load.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(all_kernels MODULE "${CMAKE_CURRENT_BINARY_DIR}/empty.c")
set_target_properties(all_kernels PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(all_kernels PRIVATE
  -Wl,--whole-archive ptxloom::kernels ptxloom::runtime -Wl,--no-whole-archive)

foreach(name numpy extremes)
  add_test(NAME library.${name}
    COMMAND ${on_any_device}
      sh -c "\"$0\" -c 'import numpy, gguf' || exit 77; exec \"$0\" -B -m unittest $1"
      "${Python3_EXECUTABLE}" ${name}_test
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()

set(environment PTXLOOM_EMULATOR_SANITIZE=1 OMP_NUM_THREADS=1
  LOOM_LIBRARY=$<TARGET_FILE:all_kernels>
  "LOOM_HEADERS=${PROJECT_SOURCE_DIR}/generated/include/loom")
set_tests_properties(library.faults library.numpy library.extremes PROPERTIES
  ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
# The specs' own tests run on sm_90, so this covers the code for earlier devices.
set_property(TEST library.numpy APPEND PROPERTY ENVIRONMENT PTXLOOM_EMULATOR_ARCH=sm_89)
if(PTXLOOM_SANITIZE)
  # Python cannot load a sanitized library, and instrumented code is larger.
  set_tests_properties(library.numpy library.extremes library.size PROPERTIES
    DISABLED ON LABELS unsanitized)
endif()
