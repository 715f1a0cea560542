# The emulator, held to the PTX of other compilers and to NumPy. Python cannot load a library that
# is built with a sanitizer, so such builds leave these out.
if(PTXLOOM_SANITIZE)
  return()
endif()

set(variables "PTXLOOM_EMULATOR=$<TARGET_FILE:ptxloom_emulator>"
  "PTXLOOM_PEER_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache")

# Only `ctest -C slow` runs those whose names start with `slow`.
function(add_peer_test name script)
  if(name MATCHES "^slow")
    set(only SLOW)
  endif()
  ptxloom_add_python_test(peers.${name} ${script} ${only} PYTHON 3.11
    LABELS peers ENVIRONMENT ${variables} PTXLOOM_EMULATOR_SANITIZE=1 ${ARGN})
endfunction()

# It leaves cache/*/*.ptx, which the static checks' tests read too.
add_peer_test(compile compilers.py)
set_tests_properties(peers.compile PROPERTIES FIXTURES_SETUP peer_ptx COST 1000)

foreach(case triton.sm_80 triton.sm_89 triton.sm_90 nvcc.sm_80 nvcc.sm_90 cutlass.sm_80 cutlass.sm_90
    libraries.sm_80 libraries.sm_90)
  string(REGEX MATCH "(.*)\\.(.*)" case "${case}")
  add_peer_test(${case} test_${CMAKE_MATCH_1}.py PTXLOOM_EMULATOR_ARCH=${CMAKE_MATCH_2})
  set_tests_properties(peers.${case} PROPERTIES FIXTURES_REQUIRED peer_ptx)
endforeach()

add_peer_test(nvcc.debug test_nvcc.py PTXLOOM_EMULATOR_ARCH=sm_90 PTXLOOM_PEER_DEBUG=1)
set_tests_properties(peers.nvcc.debug PROPERTIES FIXTURES_REQUIRED peer_ptx)

# Neither Triton nor CUTLASS keeps these two rules. CuTe's small kernels here do.
set(waivers PTXLOOM_EMULATOR_WAIVE=tcgen05-fences,tcgen05-pipeline)
foreach(arch sm_75 sm_100 sm_120)
  add_peer_test(blackwell.${arch} test_blackwell.py PTXLOOM_EMULATOR_ARCH=${arch} ${waivers})
  set_tests_properties(peers.blackwell.${arch} PROPERTIES FIXTURES_REQUIRED peer_ptx)
endforeach()

# These compile what they need, which takes minutes the first time.
foreach(arch sm_75 sm_80 sm_90 sm_100 sm_103 sm_120)
  add_peer_test(slow.blackwell.${arch} test_blackwell.py PTXLOOM_EMULATOR_ARCH=${arch} ${waivers}
    PTXLOOM_PEER_ALL=1)
  set_tests_properties(peers.slow.blackwell.${arch} PROPERTIES RESOURCE_LOCK blackwell_peers)
endforeach()
add_peer_test(slow.cutlass.sm_75 test_cutlass_blackwell.py PTXLOOM_EMULATOR_ARCH=sm_75)
add_peer_test(slow.cutlass.sm_100 "test_cutlass_blackwell.py;Pairs" PTXLOOM_EMULATOR_ARCH=sm_100
  PTXLOOM_EMULATOR_MULTIPROCESSORS=4 ${waivers},last-waits)
add_peer_test(slow.cute.sm_100 "test_cutlass_blackwell.py;Forms" PTXLOOM_EMULATOR_ARCH=sm_100)

add_peer_test(forms test_forms.py PTXLOOM_EMULATOR_ARCH=sm_100)
add_peer_test(forms.sm_120 test_forms.py PTXLOOM_EMULATOR_ARCH=sm_120)

# The bindings know only the real driver's name.
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/driver")
file(CREATE_LINK "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libptxloom-emulator.so"
  "${CMAKE_CURRENT_BINARY_DIR}/driver/libcuda.so.1" SYMBOLIC)
add_peer_test(bindings test_bindings.py PTXLOOM_EMULATOR_ARCH=sm_90
  "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/driver")

add_custom_target(emulator_benchmark
  COMMAND ${CMAKE_COMMAND} -E env ${variables} PTXLOOM_EMULATOR_ARCH=sm_90
    "${Python3_EXECUTABLE}" -B benchmark.py
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" DEPENDS ptxloom_emulator USES_TERMINAL VERBATIM)
