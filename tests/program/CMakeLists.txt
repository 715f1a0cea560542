# The schedules that the compiler chooses, and the rewrites of whole programs that they use.

add_executable(test_program_choices choices_test.c)
ptxloom_configure_target(test_program_choices)
target_compile_definitions(test_program_choices PRIVATE "FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}\"")
target_link_libraries(test_program_choices PRIVATE ptxloom_harness ptxloom_perf PkgConfig::CMOCKA)
add_dependencies(test_program_choices ptxloom_emulator)
foreach(target IN ITEMS sm_80 sm_90a sm_100f)
  add_test(NAME program.choices.${target} COMMAND test_program_choices ${target})
  set_tests_properties(program.choices.${target} PROPERTIES
    LABELS unit ENVIRONMENT "PTXLOOM_DRIVER=$<TARGET_FILE:ptxloom_emulator>")
endforeach()

ptxloom_add_spec_test(program.splits "${CMAKE_CURRENT_SOURCE_DIR}/splits.yaml" LABELS kernels)

# ResNet-50's first layer, whose three channels make no vector.
add_test(NAME program.three_channels COMMAND ptxloom_cli explain --no-run --target sm_90a
  "${PROJECT_SOURCE_DIR}/specs/convolution/conv2d_fprop.yaml" --variant f16_nhwc
  --for N=32,H=224,W=224,C=3,K=64,R=7,S=7,stride_h=2,stride_w=2,pad_h=3,pad_w=3,dilation_h=1,dilation_w=1)
set_tests_properties(program.three_channels PROPERTIES
  LABELS unit PASS_REGULAR_EXPRESSION "It takes schedule 1 [^\n]*, fast code")

# No schedule that a spec can write spreads a row over a cluster, so tune must leave this one alone.
add_test(NAME program.tune_keeps_clusters COMMAND ptxloom_cli tune --target sm_90a --candidates 2
  "${CMAKE_CURRENT_SOURCE_DIR}/rows.yaml" --for ROWS=1024,N=131072)
set_tests_properties(program.tune_keeps_clusters PROPERTIES
  LABELS unit PASS_REGULAR_EXPRESSION "own schedule is the best"
  ENVIRONMENT "PTXLOOM_DRIVER=$<TARGET_FILE:ptxloom_emulator>")
