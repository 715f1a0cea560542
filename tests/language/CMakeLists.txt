# Scans, sorts, gathers, shared tensors, atomics, tables and 4-bit types. Each spec is its own test,
# and ../numpy/test_language.py holds most of them to NumPy too.

set(long "after_product|butterflies|fp4_gemm|long_lines|sample|shared_operands")
file(GLOB specs CONFIGURE_DEPENDS *.yaml)
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  foreach(target IN ITEMS sm_75 sm_80 sm_89 sm_90a sm_100f sm_120f)
    set(only CONFIGURATIONS slow)
    if(target STREQUAL "sm_90a" OR (target STREQUAL "sm_80" AND NOT stem MATCHES "${long}")
        OR stem MATCHES "every_atomic|quantize_fp4")
      set(only)
    endif()
    add_test(NAME language.${stem}.${target} COMMAND ptxloom_cli test "${spec}" --target ${target} ${only})
    set_tests_properties(language.${stem}.${target} PROPERTIES
      LABELS language ENVIRONMENT PTXLOOM_DRIVER=emulator)
  endforeach()
  set(only CONFIGURATIONS slow)
  if(stem MATCHES "every_atomic|quantize_fp4|radix_pass|work_queue")
    set(only)
  endif()
  set(targets sm_75 sm_80 sm_90a sm_120f)
  if(stem MATCHES "after_product|fp4_gemm|grouped_pointers|long_lines")
    # These spill on some targets, which assemble.sh does not allow.
    add_test(NAME ptxas.language.${stem} COMMAND sh -ec
      "command -v ptxas || exit 77; spec=$1; shift; for t; do \"$0\" ptx \"$spec\" --target $t >${stem}.ptx; ptxas -arch=$t ${stem}.ptx -o ${stem}.cubin; done"
      $<TARGET_FILE:ptxloom_cli> "${spec}" ${targets} ${only})
  else()
    add_test(NAME ptxas.language.${stem} COMMAND "${PROJECT_SOURCE_DIR}/tests/examples/assemble.sh"
      $<TARGET_FILE:ptxloom_cli> "${spec}" ${targets} ${only})
  endif()
  set_tests_properties(ptxas.language.${stem} PROPERTIES LABELS ptxas SKIP_RETURN_CODE 77)
endforeach()

# It is mostly emulation, which takes several times as long under a sanitizer.
set_property(TEST language.fp4_gemm.sm_90a APPEND PROPERTY LABELS unsanitized)
