# Each spec here tries one thing that the compiler must get right, and is its own test.

file(GLOB specs CONFIGURE_DEPENDS *.yaml)
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  add_test(NAME kernels.${stem} COMMAND ptxloom_cli test "${spec}")
  set_tests_properties(kernels.${stem} PROPERTIES LABELS kernels)
endforeach()

# These are mostly emulation, which takes several times as long under a sanitizer.
set_property(TEST kernels.product_layouts kernels.product_signs kernels.window_attention
  APPEND PROPERTY LABELS unsanitized)

# sm_80 has no fp8 or bf16 atomic instructions, so it runs other code for these.
foreach(stem IN ITEMS every_cast histogram product_types)
  add_test(NAME kernels.${stem}.sm_80
    COMMAND ptxloom_cli test --target sm_80 "${CMAKE_CURRENT_SOURCE_DIR}/${stem}.yaml")
  set_tests_properties(kernels.${stem}.sm_80 PROPERTIES
    LABELS kernels ENVIRONMENT PTXLOOM_DRIVER=emulator)
endforeach()

add_test(NAME kernels.record_field_by_dim.check
  COMMAND ptxloom_cli check "${CMAKE_CURRENT_SOURCE_DIR}/record_field_by_dim.yaml")

# Several products at once are what runs short of registers, or makes ptxas serialise wgmma.
foreach(stem IN ITEMS attention_backward block_sparse gated_layer pingpong product_delayed)
  add_test(NAME ptxas.${stem} COMMAND "${PROJECT_SOURCE_DIR}/tests/examples/assemble.sh"
    $<TARGET_FILE:ptxloom_cli> "${CMAKE_CURRENT_SOURCE_DIR}/${stem}.yaml" sm_90a)
  set_tests_properties(ptxas.${stem} PROPERTIES LABELS ptxas SKIP_RETURN_CODE 77)
endforeach()

# It spills, as it asks to.
add_test(NAME ptxas.few_registers COMMAND sh -c
  "command -v ptxas || exit 77; \"$0\" ptx \"$1\" --target sm_80 >few.ptx && ptxas -arch=sm_80 few.ptx -o few.cubin"
  $<TARGET_FILE:ptxloom_cli> "${CMAKE_CURRENT_SOURCE_DIR}/few_registers.yaml")
set_tests_properties(ptxas.few_registers PROPERTIES LABELS ptxas SKIP_RETURN_CODE 77)

# Only `ctest -C slow` runs this.
ptxloom_add_kernels(slow_kernels PREFIX slow SPECS slow/fill.yaml)
add_executable(test_slow_fill slow/fill_test.c)
ptxloom_configure_target(test_slow_fill)
target_link_libraries(test_slow_fill PRIVATE slow_kernels PkgConfig::CMOCKA)
add_test(NAME slow.fill COMMAND test_slow_fill CONFIGURATIONS slow)
set_tests_properties(slow.fill PROPERTIES ENVIRONMENT PTXLOOM_DRIVER=auto)
