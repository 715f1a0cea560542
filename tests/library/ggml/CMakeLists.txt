# llama.cpp's libraries and its test-backend-ops, unmodified, and a program that compares a model's logits on
# the ptxloom back end and the CPU's. The script `run` builds this.
cmake_minimum_required(VERSION 3.21)
project(ggml_tests C CXX)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
foreach(option BUILD_SHARED_LIBS GGML_BACKEND_DL)
  set(${option} ON CACHE BOOL "")
endforeach()
foreach(option GGML_NATIVE GGML_LLAMAFILE GGML_CPU_REPACK GGML_CCACHE LLAMA_ALL_WARNINGS
    LLAMA_BUILD_COMMON LLAMA_BUILD_SERVER LLAMA_BUILD_APP LLAMA_USE_PREBUILT_UI)
  set(${option} OFF CACHE BOOL "")
endforeach()
add_subdirectory("${LLAMA_SOURCE_DIR}" llama EXCLUDE_FROM_ALL)

# Only the arithmetic is worth optimising.
target_compile_options(ggml-cpu PRIVATE -O1)
set_source_files_properties("${LLAMA_SOURCE_DIR}/ggml/src/ggml-quants.c" TARGET_DIRECTORY ggml-base
  PROPERTIES COMPILE_OPTIONS -O2)

# llama.cpp's own target for it would also build the library of its tools, which it does not use.
find_package(Threads REQUIRED)
add_executable(test-backend-ops "${LLAMA_SOURCE_DIR}/tests/test-backend-ops.cpp")
target_compile_features(test-backend-ops PRIVATE cxx_std_17)
target_link_libraries(test-backend-ops PRIVATE ggml Threads::Threads)
add_dependencies(test-backend-ops ggml-cpu)

add_executable(compare_logits compare_logits.c)
target_link_libraries(compare_logits PRIVATE llama m)
