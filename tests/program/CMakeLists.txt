# The schedules that the compiler chooses, and the rewrites of whole programs that they use.

add_executable(test_program_choices choices_test.c)
ptxloom_configure_target(test_program_choices)
target_compile_definitions(test_program_choices PRIVATE "FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}\"")
target_link_libraries(test_program_choices PRIVATE ptxloom_harness PkgConfig::CMOCKA)
add_dependencies(test_program_choices ptxloom_emulator)
foreach(target IN ITEMS sm_80 sm_90a sm_100f)
  add_test(NAME program.choices.${target} COMMAND test_program_choices ${target})
  set_tests_properties(program.choices.${target} PROPERTIES
    LABELS unit ENVIRONMENT "PTXLOOM_DRIVER=$<TARGET_FILE:ptxloom_emulator>")
endforeach()

ptxloom_add_spec_test(program.splits "${CMAKE_CURRENT_SOURCE_DIR}/splits.yaml" LABELS kernels)
