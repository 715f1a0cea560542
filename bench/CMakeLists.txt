set(specs "${PROJECT_SOURCE_DIR}/tests/examples")
ptxloom_add_kernels(bench_kernels PREFIX bench
  SPECS "${specs}/matmul.yaml" "${specs}/rmsnorm.yaml" "${specs}/conv2d_fprop.yaml")

add_executable(bench_launch launch.c)
ptxloom_configure_target(bench_launch)
target_link_libraries(bench_launch PRIVATE bench_kernels kernel_walk ptxloom_base m)
target_compile_definitions(bench_launch PRIVATE "IDLE_DRIVER=\"$<TARGET_FILE:idle_driver>\"")
add_dependencies(bench_launch idle_driver)

# The shipped launchers and the runtime, for `./dev gpu` and the library's tests to load.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(bench_library MODULE "${CMAKE_CURRENT_BINARY_DIR}/empty.c")
set_target_properties(bench_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(bench_library PRIVATE
  -Wl,--whole-archive ptxloom::kernels ptxloom::runtime -Wl,--no-whole-archive)

add_executable(bench_compile compile.c)
ptxloom_configure_target(bench_compile)
target_link_libraries(bench_compile PRIVATE ptxloom::compiler ptxloom_base)
target_compile_definitions(bench_compile PRIVATE "MATMUL=\"${specs}/matmul.yaml\"")

add_executable(fit_timing timing/fit.c timing/known.c)
ptxloom_configure_target(fit_timing)
target_link_libraries(fit_timing PRIVATE ptxloom_timing)
