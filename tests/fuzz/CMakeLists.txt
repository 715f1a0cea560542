# Each harness is a CTest case that replays its seeds, and the inputs under found/NAME that once
# made it fail. To search for more, build with clang and libFuzzer:
#
#     CC=clang cmake -B build-fuzz -DPTXLOOM_SANITIZE=fuzzer-no-link,address,undefined
#     cmake --build build-fuzz --target fuzz_spec
#     mkdir corpus && build-fuzz/tests/bin/fuzz_spec corpus tests/examples tests/language \
#         -dict=tests/fuzz/spec.dict -max_total_time=600

# ptxloom_add_fuzzer(NAME LIBRARIES target... SEEDS glob...), for NAME_fuzzer.c
function(ptxloom_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES;SEEDS")
  add_executable(fuzz_${name} ${name}_fuzzer.c)
  ptxloom_configure_target(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBRARIES} ptxloom_base m)
  target_compile_definitions(fuzz_${name} PRIVATE "SOURCE_ROOT=\"${ptxloom_SOURCE_DIR}\"")
  if(PTXLOOM_SANITIZE MATCHES "fuzzer")
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
  endif()
  file(GLOB inputs CONFIGURE_DEPENDS ${arg_SEEDS} found/${name}/*)
  add_test(NAME fuzz.${name} COMMAND fuzz_${name} ${inputs})
  set_tests_properties(fuzz.${name} PROPERTIES LABELS unit)
endfunction()

ptxloom_add_fuzzer(check LIBRARIES ptxloom_check SEEDS ../check/*.ptx)
ptxloom_add_fuzzer(npy LIBRARIES ptxloom_harness SEEDS seeds/*.npy)
ptxloom_add_fuzzer(spec LIBRARIES ptxloom_frontend
  SEEDS ../examples/*.yaml ../language/*.yaml ../frontend/bad/*.yaml ../frontend/include/*.yaml)
if(PTXLOOM_SANITIZE MATCHES "fuzzer")
  target_compile_definitions(fuzz_spec PRIVATE CONFINE_INCLUDES)
  target_link_options(fuzz_spec PRIVATE LINKER:--wrap=stat)
endif()
ptxloom_add_fuzzer(ptx LIBRARIES ptxloom_emulator_objects SEEDS ../emulator/*.ptx)
