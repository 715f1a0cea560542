add_library(random_support STATIC checks.c finding.c tape.c)
ptxloom_configure_target(random_support)
target_link_libraries(random_support PUBLIC ptxloom_harness ptxloom_check)
add_dependencies(random_support ptxloom_emulator)

add_executable(random_specs
  along.c defines.c main.c places.c products.c scores.c statements.c stores.c terms.c writer.c)
add_executable(spellings
  spellings/bases.c spellings/form.c spellings/main.c spellings/rewrites.c spellings/summary.c)
foreach(program random_specs spellings)
  ptxloom_configure_target(${program})
  target_link_libraries(${program} PRIVATE random_support)
endforeach()

find_program(PTXLOOM_PTXAS ptxas)
add_test(NAME random COMMAND random_specs 0 300)
add_test(NAME random.ptxas COMMAND random_specs 300 12 --ptxas "${PTXLOOM_PTXAS}" 1)
add_test(NAME random.spellings COMMAND spellings 0 100)
set_tests_properties(random random.ptxas random.spellings PROPERTIES
  LABELS random SKIP_RETURN_CODE 77 ENVIRONMENT "PTXLOOM_DRIVER=$<TARGET_FILE:ptxloom_emulator>")
