# The specs that the format was designed around. They must compile and pass as they stand.
# mutation.* runs all of their cases, so a sample is enough here.

file(GLOB specs CONFIGURE_DEPENDS *.yaml)
list(FILTER specs EXCLUDE REGEX "/q4_k\\.yaml$")
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  foreach(target IN ITEMS sm_80 sm_90a)
    add_test(NAME format.${stem}.${target}
      COMMAND ptxloom_cli test "${spec}" --target ${target} --sample)
    set_tests_properties(format.${stem}.${target} PROPERTIES
      LABELS format ENVIRONMENT PTXLOOM_DRIVER=emulator)
  endforeach()
  set(assemble "${CMAKE_CURRENT_SOURCE_DIR}/assemble.sh" $<TARGET_FILE:ptxloom_cli> "${spec}")
  add_test(NAME ptxas.${stem} COMMAND ${assemble} sm_80 sm_90a sm_100f sm_120f)
  add_test(NAME slow.ptxas.examples.${stem} CONFIGURATIONS slow
    COMMAND ${assemble} sm_86 sm_89 sm_90 sm_100 sm_120)
  set_tests_properties(ptxas.${stem} PROPERTIES LABELS ptxas SKIP_RETURN_CODE 77)
endforeach()

# Here TMA feeds mma.sync.
foreach(target IN ITEMS sm_90 sm_100 sm_120)
  add_test(NAME format.tma.${target} COMMAND ptxloom_cli test --written --target ${target}
    matmul.yaml attention.yaml WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(format.tma.${target} PROPERTIES
    LABELS format ENVIRONMENT PTXLOOM_DRIVER=emulator)
endforeach()
