# The PTX reader and the emulator, on PTX written for the purpose. tests/peers has other compilers'.

find_package(Threads REQUIRED)
add_library(emulator_test_support STATIC support.c)
ptxloom_configure_target(emulator_test_support)
target_link_libraries(emulator_test_support PUBLIC ptxloom_emulator ptxloom_base PkgConfig::CMOCKA)

ptxloom_add_unit_test(ptx.reader SOURCES reader_test.c LIBRARIES ptxloom_ptx)
foreach(part fences fast_paths sums)
  ptxloom_add_unit_test(emulator.${part} SOURCES ${part}_test.c LIBRARIES ptxloom_emulator_objects)
endforeach()
foreach(part instructions spellings sanitizer global_races asynchronous pipeline
    tensor_memory block_scales driver streams tensor_cores)
  ptxloom_add_unit_test(emulator.${part} SOURCES ${part}_test.c
    LIBRARIES emulator_test_support ptxloom_check Threads::Threads)
endforeach()

foreach(arch sm_100 sm_120)
  add_test(NAME emulator.pipeline.${arch} COMMAND test_emulator_pipeline ${arch})
endforeach()

# The recorded results are not ours to ship, so they are read where they lie.
set(PTXLOOM_TENSOR_CORE_RESULTS "${ptxloom_SOURCE_DIR}/../shared/tensor-core-results"
  CACHE PATH "Dot products recorded on GPUs, which the emulator must reproduce")
foreach(arch sm_80 sm_89 sm_100)
  add_test(NAME emulator.tensor_cores.${arch} COMMAND test_emulator_tensor_cores ${arch})
endforeach()
set_tests_properties(emulator.tensor_cores emulator.tensor_cores.sm_80 emulator.tensor_cores.sm_89
  emulator.tensor_cores.sm_100
  PROPERTIES LABELS "unit;may_skip" SKIP_RETURN_CODE 77
  ENVIRONMENT "TENSOR_CORE_RESULTS=${PTXLOOM_TENSOR_CORE_RESULTS}")

# The emulator with mutation testing round each launch; see mutation.c.
add_library(mutating_emulator MODULE mutation.c)
ptxloom_configure_target(mutating_emulator)
target_link_libraries(mutating_emulator PRIVATE ptxloom_emulator_objects)
target_link_options(mutating_emulator PRIVATE "LINKER:--wrap=run_grid" "LINKER:-z,nodelete")
set_target_properties(mutating_emulator PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

if(TARGET ptxloom_harness)
  ptxloom_add_unit_test(emulator.scratch SOURCES scratch_test.c LIBRARIES ptxloom_harness)
  set_tests_properties(emulator.scratch PROPERTIES
    ENVIRONMENT "PTXLOOM_DRIVER=$<TARGET_FILE:ptxloom_emulator>")
endif()

# The cases that `ptxloom test` adds must catch every mutant of every example, under all its tiles.
if(TARGET ptxloom_cli)
  file(GLOB specs CONFIGURE_DEPENDS ../examples/*.yaml)
  list(FILTER specs EXCLUDE REGEX "/q4_k\\.yaml$")
  # The compiler's own schedules get only a few cases each. Setting a tile leaves them out.
  set(options_for_batched_4d_gemm --set BM=64)
  foreach(spec IN LISTS specs)
    cmake_path(GET spec STEM stem)
    foreach(target IN ITEMS sm_80 sm_90a)
      add_test(NAME mutation.${stem}.${target}
        COMMAND ptxloom_cli test "${spec}" --target ${target} ${options_for_${stem}})
      set_tests_properties(mutation.${stem}.${target} PROPERTIES LABELS "mutation;unsanitized"
        PASS_REGULAR_EXPRESSION "masks: [1-9]" FAIL_REGULAR_EXPRESSION "survives:;has no trial:;fail;error:"
        ENVIRONMENT "PTXLOOM_DRIVER=$<TARGET_FILE:mutating_emulator>")
    endforeach()
  endforeach()
endif()
