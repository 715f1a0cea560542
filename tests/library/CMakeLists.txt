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
  set(spills)
  if(stem MATCHES "^(attention_(backward|masked|paged|varlen)|expert_gate_up|sample)$")
    set(spills MOST_SPILLED 128)
  elseif(stem STREQUAL layernorm)
    set(spills MOST_SPILLED 12) # Its long rows give up 3 registers for twice the blocks on an SM.
  endif()
  ptxloom_add_ptxas_test(slow.ptxas.${stem} "${spec}" SLOW ${spills} TARGETS sm_80 sm_89 sm_90a)
endforeach()

# ---- Sectors and bank conflicts ----

ptxloom_add_python_test(library.traffic -m unittest traffic_test
  LABELS unsanitized ENVIRONMENT PTXLOOM=$<TARGET_FILE:ptxloom_cli>)

# ---- Other head sizes and masks, made as the manual says ----

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
ptxloom_add_spec_test(library.head_sizes --written
  "${here}/head_sizes.yaml" "${here}/decode_head_sizes.yaml")
ptxloom_add_spec_test(library.windowed --written "${here}/windowed.yaml")
ptxloom_add_spec_test(library.head_sizes.sm_86 --written "${here}/head_sizes.yaml" TARGET sm_86)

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

set(environment PTXLOOM_EMULATOR_SANITIZE=1 OMP_NUM_THREADS=1
  LOOM_LIBRARY=$<TARGET_FILE:bench_library>
  "LOOM_HEADERS=${PROJECT_SOURCE_DIR}/generated/include/loom")
foreach(name numpy extremes)
  ptxloom_add_python_test(library.${name} -m unittest ${name}_test ON_ANY_DEVICE
    MODULES numpy gguf ENVIRONMENT ${environment})
endforeach()
set_tests_properties(library.faults PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
# The specs' own tests run on sm_90, so this covers the code for earlier devices.
set_property(TEST library.numpy APPEND PROPERTY ENVIRONMENT PTXLOOM_EMULATOR_ARCH=sm_89)
if(PTXLOOM_SANITIZE)
  # Python cannot load a sanitized library, and instrumented code is larger.
  set_tests_properties(library.numpy library.extremes library.size PROPERTIES
    DISABLED ON LABELS unsanitized)
endif()
