# The specs that the format was designed around. They must compile and pass as they stand.

file(GLOB specs CONFIGURE_DEPENDS *.yaml)
list(FILTER specs EXCLUDE REGEX "/q4_k\\.yaml$")
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  foreach(target IN ITEMS sm_80 sm_90a)
    add_test(NAME format.${stem}.${target} COMMAND ptxloom_cli test "${spec}" --target ${target})
    set_tests_properties(format.${stem}.${target} PROPERTIES
      LABELS format ENVIRONMENT PTXLOOM_DRIVER=emulator)
  endforeach()
  add_test(NAME ptxas.${stem}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/assemble.sh" $<TARGET_FILE:ptxloom_cli> "${spec}")
  set_tests_properties(ptxas.${stem} PROPERTIES LABELS ptxas SKIP_RETURN_CODE 77)
endforeach()

# Here TMA feeds mma.sync.
foreach(target IN ITEMS sm_90 sm_100 sm_120)
  add_test(NAME format.tma.${target} COMMAND ptxloom_cli test --written --target ${target}
    matmul.yaml attention.yaml WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(format.tma.${target} PROPERTIES
    LABELS format ENVIRONMENT PTXLOOM_DRIVER=emulator)
endforeach()
