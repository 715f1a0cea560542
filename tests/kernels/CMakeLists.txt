# Each spec here tries one thing that the compiler must get right, and is its own test.

file(GLOB specs CONFIGURE_DEPENDS *.yaml)
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  ptxloom_add_spec_test(kernels.${stem} "${spec}" LABELS kernels)
endforeach()

# These are mostly emulation, which takes several times as long under a sanitizer.
set_property(TEST kernels.product_layouts kernels.product_signs kernels.window_attention
  APPEND PROPERTY LABELS unsanitized)

# sm_80 has no fp8 or bf16 atomic instructions, so it runs other code for these.
foreach(stem IN ITEMS every_cast histogram product_types)
  ptxloom_add_spec_test(kernels.${stem}.sm_80 "${CMAKE_CURRENT_SOURCE_DIR}/${stem}.yaml"
    TARGET sm_80 LABELS kernels)
endforeach()

foreach(stem IN ITEMS record_field_by_dim while_on_a_gather)
  add_test(NAME kernels.${stem}.check
    COMMAND ptxloom_cli check "${CMAKE_CURRENT_SOURCE_DIR}/${stem}.yaml")
endforeach()

# Several products at once are what runs short of registers, or makes ptxas serialise wgmma.
foreach(stem IN ITEMS attention_backward block_sparse gated_layer pingpong product_delayed)
  ptxloom_add_ptxas_test(ptxas.${stem} "${CMAKE_CURRENT_SOURCE_DIR}/${stem}.yaml" TARGETS sm_90a)
endforeach()

# It spills, as it asks to.
ptxloom_add_ptxas_test(ptxas.few_registers "${CMAKE_CURRENT_SOURCE_DIR}/few_registers.yaml"
  TARGETS sm_80 MOST_SPILLED 65536)

# Only `ctest -C slow` runs this.
ptxloom_add_kernels(slow_kernels PREFIX slow SPECS slow/fill.yaml)
add_executable(test_slow_fill slow/fill_test.c)
ptxloom_configure_target(test_slow_fill)
target_link_libraries(test_slow_fill PRIVATE slow_kernels PkgConfig::CMOCKA)
add_test(NAME slow.fill COMMAND test_slow_fill CONFIGURATIONS slow)
set_tests_properties(slow.fill PROPERTIES ENVIRONMENT PTXLOOM_DRIVER=auto)
