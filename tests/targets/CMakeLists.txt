# What only Blackwell or Turing compiles in its own way. `ctest -C slow` runs every shipped spec,
# example and test kernel on each.

function(add_target_test name target spec)
  add_test(NAME ${name} COMMAND ptxloom_cli test --target ${target} "${spec}" ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS targets ENVIRONMENT PTXLOOM_DRIVER=emulator)
endfunction()

function(add_assembly_test name target spec)
  add_test(NAME ${name} COMMAND "${PROJECT_SOURCE_DIR}/tests/examples/assemble.sh"
    $<TARGET_FILE:ptxloom_cli> "${spec}" ${target})
  set_tests_properties(${name} PROPERTIES LABELS ptxas SKIP_RETURN_CODE 77)
endfunction()

file(GLOB specs CONFIGURE_DEPENDS tensor_memory_*.yaml)
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  add_target_test(targets.${stem} sm_100a "${spec}" --written)
endforeach()
add_assembly_test(ptxas.tensor_memory sm_100f
  "${CMAKE_CURRENT_SOURCE_DIR}/tensor_memory_attention.yaml")

foreach(target IN ITEMS sm_80 sm_100f sm_120f)
  add_target_test(targets.block_scales.${target} ${target}
    "${CMAKE_CURRENT_SOURCE_DIR}/block_scales.yaml" --written)
endforeach()
set_property(TEST targets.block_scales.sm_80 targets.block_scales.sm_120f
  APPEND PROPERTY LABELS unsanitized)

foreach(stem IN ITEMS every_cast histogram product_types record_windows)
  add_target_test(targets.${stem}.sm_75 sm_75 "${PROJECT_SOURCE_DIR}/tests/kernels/${stem}.yaml")
endforeach()
foreach(target IN ITEMS sm_75 sm_120f)
  add_target_test(targets.gemm.${target} ${target} "${PROJECT_SOURCE_DIR}/tests/spellings/gemm.yaml")
endforeach()

file(GLOB specs CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/specs/*/*.yaml"
  "${PROJECT_SOURCE_DIR}/tests/examples/*.yaml" "${PROJECT_SOURCE_DIR}/tests/kernels/*.yaml" *.yaml)
list(FILTER specs EXCLUDE REGEX "/parts/")
foreach(spec IN LISTS specs)
  cmake_path(RELATIVE_PATH spec BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE path)
  foreach(target IN ITEMS sm_75 sm_100a sm_120f)
    add_test(NAME slow.${target}.${path} CONFIGURATIONS slow
      COMMAND ptxloom_cli test --target ${target} "${spec}")
    set_tests_properties(slow.${target}.${path} PROPERTIES ENVIRONMENT PTXLOOM_DRIVER=emulator)
  endforeach()
endforeach()
