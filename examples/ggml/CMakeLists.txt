# A ggml back end, which llama.cpp loads through GGML_BACKEND_PATH. See docs/ggml.md.
cmake_minimum_required(VERSION 3.21)
project(ggml_ptxloom C)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(LLAMA_SOURCE_DIR "" CACHE PATH "The source tree of the llama.cpp that will load the back end")
if(NOT EXISTS "${LLAMA_SOURCE_DIR}/ggml/src/ggml-backend-impl.h")
  message(FATAL_ERROR "Set LLAMA_SOURCE_DIR to a llama.cpp source tree, which has ggml's headers")
endif()
find_package(ptxloom REQUIRED)

set(CMAKE_C_VISIBILITY_PRESET hidden)
set(specs add_chosen binary copy flash_attention float_expert_gemm float_gemm float_gemv gated
  get_quantized_rows get_rows layer_norm masked_softmax order_rows quantized_expert_gemm
  quantized_expert_gemv rms_norm rotate set_rows sum_rows unary)
list(TRANSFORM specs REPLACE ".+" "kernels/\\0.yaml")
ptxloom_add_kernels(kernels PREFIX loom TESTS SPECS ${specs}
  "${ptxloom_SPECS_DIR}/experts/expert_sort.yaml"
  "${ptxloom_SPECS_DIR}/quantized/quantized_gemm.yaml"
  "${ptxloom_SPECS_DIR}/quantized/quantized_gemv.yaml")
enable_testing()

# ggml's own functions are left undefined: the program that loads the back end has them.
add_library(ggml-ptxloom MODULE
  attention.c buffer.c device.c elementwise.c graph.c products.c rows.c)
target_compile_features(ggml-ptxloom PRIVATE c_std_11)
target_compile_definitions(ggml-ptxloom PRIVATE
  GGML_SHARED GGML_BACKEND_DL GGML_BACKEND_SHARED GGML_BACKEND_BUILD)
target_include_directories(ggml-ptxloom SYSTEM PRIVATE
  "${LLAMA_SOURCE_DIR}/ggml/include" "${LLAMA_SOURCE_DIR}/ggml/src")
find_package(Threads REQUIRED)
target_link_libraries(ggml-ptxloom PRIVATE kernels Threads::Threads m)
