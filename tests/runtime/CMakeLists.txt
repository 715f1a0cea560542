add_library(idle_driver MODULE idle_driver.c idle_rest.c)
ptxloom_configure_target(idle_driver)
target_include_directories(idle_driver PRIVATE "${PROJECT_SOURCE_DIR}/runtime/include")
set_target_properties(idle_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

ptxloom_add_unit_test(runtime.steps SOURCES steps_test.c LIBRARIES ptxloom_host)
ptxloom_add_unit_test(runtime.overlap SOURCES overlap_test.c LIBRARIES ptxloom_runtime)

foreach(name IN ITEMS extras plans)
  ptxloom_add_unit_test(runtime.${name} SOURCES ${name}_test.c LIBRARIES ptxloom_host)
  add_dependencies(test_runtime_${name} ptxloom_emulator)
endforeach()

ptxloom_add_unit_test(runtime.split SOURCES split_test.c LIBRARIES ptxloom_host)
target_compile_definitions(test_runtime_split PRIVATE
  "EXAMPLES=\"${PROJECT_SOURCE_DIR}/tests/examples\"")

ptxloom_add_kernels(runtime_test_kernels PREFIX test SPECS specs/clustered.yaml specs/dequantize.yaml
  specs/gather_rows.yaml specs/positives.yaml specs/scale.yaml specs/total.yaml specs/views.yaml
  "${PROJECT_SOURCE_DIR}/examples/demo/matmul.yaml")
ptxloom_add_kernels(runtime_test_fp8 PREFIX test SPECS specs/widen.yaml TARGETS sm_89)
foreach(name IN ITEMS arguments programs shard)
  ptxloom_add_unit_test(runtime.${name} SOURCES ${name}_test.c LIBRARIES runtime_test_kernels)
endforeach()
target_compile_definitions(test_runtime_arguments PRIVATE
  "IDLE_DRIVER=\"$<TARGET_FILE:idle_driver>\"")
target_link_libraries(test_runtime_arguments PRIVATE runtime_test_fp8)
add_dependencies(test_runtime_arguments idle_driver)

set(listed ptxloom_kernels runtime_test_kernels)
list(TRANSFORM listed REPLACE ".+" "$<TARGET_PROPERTY:\\0,PTXLOOM_HEADERS>" OUTPUT_VARIABLE headers)
add_custom_command(OUTPUT listed_kernels.c VERBATIM DEPENDS ListKernels.cmake ${listed}
  COMMAND "${CMAKE_COMMAND}" -DOUTPUT=listed_kernels.c "-DHEADERS=${headers}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/ListKernels.cmake")
add_library(kernel_walk STATIC walk.c listed_kernels.c)
ptxloom_configure_target(kernel_walk)
target_link_libraries(kernel_walk PUBLIC ${listed})
ptxloom_add_unit_test(runtime.stub SOURCES stub_test.c LIBRARIES kernel_walk)

find_package(CUDAToolkit QUIET)
find_file(CUDA_STUB_LIBRARY libcuda.so PATHS "${CUDAToolkit_LIBRARY_DIR}/stubs" NO_DEFAULT_PATH)
if(CUDAToolkit_FOUND AND CUDA_STUB_LIBRARY)
  ptxloom_add_unit_test(runtime.declarations SOURCES declarations_test.c
    LIBRARIES ptxloom_runtime CUDA::toolkit)
  foreach(test IN ITEMS test_runtime_declarations test_runtime_arguments)
    target_compile_definitions(${test} PRIVATE "STUB_LIBRARY=\"${CUDA_STUB_LIBRARY}\"")
  endforeach()
else()
  ptxloom_skip_test(runtime.declarations "the CUDA toolkit")
endif()
