# Scans, sorts, gathers, shared tensors, atomics, tables and 4-bit types. Each spec is its own test,
# and ../numpy/test_language.py holds most of them to NumPy too.

set(long "after_product|butterflies|fp4_gemm|long_lines|sample|shared_operands")
file(GLOB specs CONFIGURE_DEPENDS *.yaml)
foreach(spec IN LISTS specs)
  cmake_path(GET spec STEM stem)
  foreach(target IN ITEMS sm_75 sm_80 sm_89 sm_90a sm_100f sm_120f)
    set(only SLOW)
    if(target STREQUAL "sm_90a" OR (target STREQUAL "sm_80" AND NOT stem MATCHES "${long}")
        OR stem MATCHES "every_atomic|quantize_fp4")
      set(only)
    endif()
    ptxloom_add_spec_test(language.${stem}.${target} "${spec}" ${only}
      TARGET ${target} LABELS language)
  endforeach()
  set(only SLOW)
  if(stem MATCHES "every_atomic|quantize_fp4|radix_pass|work_queue")
    set(only)
  endif()
  set(spills)
  if(stem MATCHES "after_product|fp4_gemm|grouped_pointers|long_lines")
    set(spills MOST_SPILLED 65536) # on some targets
  endif()
  ptxloom_add_ptxas_test(ptxas.language.${stem} "${spec}" ${only} ${spills}
    TARGETS sm_75 sm_80 sm_90a sm_120f)
endforeach()

# It is mostly emulation, which takes several times as long under a sanitizer.
set_property(TEST language.fp4_gemm.sm_90a APPEND PROPERTY LABELS unsanitized)
