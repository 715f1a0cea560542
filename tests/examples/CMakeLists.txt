# The specs that the format was designed around. They must compile and pass as they stand.
# mutation.* runs all of their cases, so a sample is enough here.

file(GLOB specs CONFIGURE_DEPENDS *.yaml)
list(FILTER specs EXCLUDE REGEX "/q4_k\\.yaml$")
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  foreach(target IN ITEMS sm_80 sm_90a)
    ptxloom_add_spec_test(format.${stem}.${target} "${spec}" --sample TARGET ${target} LABELS format)
  endforeach()
  ptxloom_add_ptxas_test(ptxas.${stem} "${spec}" TARGETS sm_80 sm_90a sm_100f sm_120f)
  ptxloom_add_ptxas_test(slow.ptxas.examples.${stem} "${spec}" SLOW
    TARGETS sm_86 sm_89 sm_90 sm_100 sm_120)
endforeach()

# Here TMA feeds mma.sync.
foreach(target IN ITEMS sm_90 sm_100 sm_120)
  ptxloom_add_spec_test(format.tma.${target} --written "${CMAKE_CURRENT_SOURCE_DIR}/matmul.yaml"
    "${CMAKE_CURRENT_SOURCE_DIR}/attention.yaml" TARGET ${target} LABELS format)
endforeach()
