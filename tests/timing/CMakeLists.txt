ptxloom_add_unit_test(timing.model SOURCES model_test.c LIBRARIES ptxloom_timing)

ptxloom_add_unit_test(timing.trace SOURCES trace_test.c LIBRARIES ptxloom_perf)

set(PTXLOOM_MEASURED_TIMES "${ptxloom_SOURCE_DIR}/../shared/measured-times"
  CACHE PATH "Kernel times recorded on GPUs, which the timing model is held to")
add_test(NAME timing.measured COMMAND fit_timing "${PTXLOOM_MEASURED_TIMES}")
set_tests_properties(timing.measured PROPERTIES LABELS "may_skip;unsanitized" SKIP_RETURN_CODE 77)
