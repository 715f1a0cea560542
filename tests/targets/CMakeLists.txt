# What only Blackwell or Turing compiles in its own way. `ctest -C slow` runs every shipped spec,
# example and test kernel on each.

function(add_target_test name target spec)
  ptxloom_add_spec_test(${name} "${spec}" ${ARGN} TARGET ${target} LABELS targets)
endfunction()

file(GLOB specs CONFIGURE_DEPENDS tensor_memory_*.yaml)
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  add_target_test(targets.${stem} sm_100a "${spec}" --written)
endforeach()
ptxloom_add_ptxas_test(ptxas.tensor_memory
  "${CMAKE_CURRENT_SOURCE_DIR}/tensor_memory_attention.yaml" TARGETS sm_100f)

foreach(target IN ITEMS sm_80 sm_100f sm_120f)
  add_target_test(targets.block_scales.${target} ${target}
    "${CMAKE_CURRENT_SOURCE_DIR}/block_scales.yaml" --written)
endforeach()
set_property(TEST targets.block_scales.sm_80 targets.block_scales.sm_120f
  APPEND PROPERTY LABELS unsanitized)

foreach(stem IN ITEMS every_cast histogram invariant_records product_types record_windows)
  add_target_test(targets.${stem}.sm_75 sm_75 "${PROJECT_SOURCE_DIR}/tests/kernels/${stem}.yaml")
endforeach()
foreach(target IN ITEMS sm_75 sm_120f)
  add_target_test(targets.gemm.${target} ${target} "${PROJECT_SOURCE_DIR}/tests/spellings/gemm.yaml")
endforeach()

file(GLOB specs CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/specs/*/*.yaml"
  "${PROJECT_SOURCE_DIR}/tests/examples/*.yaml" "${PROJECT_SOURCE_DIR}/tests/kernels/*.yaml" *.yaml)
list(FILTER specs EXCLUDE REGEX "/parts/|/q4_k\\.yaml$")
foreach(spec IN LISTS specs)
  cmake_path(RELATIVE_PATH spec BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE path)
  foreach(target IN ITEMS sm_75 sm_100a sm_120f)
    ptxloom_add_spec_test(slow.${target}.${path} "${spec}" SLOW TARGET ${target})
  endforeach()
endforeach()
