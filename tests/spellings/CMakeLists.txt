# Each spec here is gemm.yaml or attention.yaml, spelt another way or with one thing added.

foreach(target IN ITEMS sm_80 sm_90a)
  ptxloom_add_python_test(ptxas.spellings.${target} -m unittest costs_test PROGRAMS ptxas nvdisasm
    LABELS ptxas ENVIRONMENT PTXLOOM=$<TARGET_FILE:ptxloom_cli> TARGET=${target})
endforeach()
