set(environment ENVIRONMENT "PTXLOOM_BUILD_DIR=${PROJECT_BINARY_DIR}")
ptxloom_add_python_test(ptxas.hazards -m unittest test_hazards PROGRAMS ptxas nvdisasm
  LABELS ptxas ${environment})

if(NOT PTXLOOM_SANITIZE) # Python cannot load a sanitized emulator.
  set(settings PYTHON 3.11 MODULES numpy gguf ${environment})
  ptxloom_add_python_test(bench.gpu -m unittest test_gpu.CommandTest test_gpu.MeasureTest ${settings})
  ptxloom_add_python_test(slow.bench.triton -m unittest test_gpu.SlowTest SLOW PROGRAMS ptxas
    ${settings})
endif()
