# ptxloom_add_kernels(TARGET SPECS file... [PREFIX p] [TARGETS sm_80...] [INCLUDE_DIRS folder...]
#                     [CUBIN] [DEBUG] [DEPENDENT_LAUNCH] [TESTS] [WERROR])
#
# Makes a static library with a launcher for each variant of each spec. Its users include
# <PREFIX/STEM.h>, and PREFIX defaults to the target's name. CUBIN also embeds machine code, DEBUG
# keeps `assert` and `print`, TESTS adds the CTest case TARGET.STEM for each spec, and WERROR makes a
# spec's warnings errors. DEPENDENT_LAUNCH lets launches overlap the kernel before them. The variable
# PTXLOOM_EXECUTABLE names another ptxloom program, as a cross build needs.

cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

function(ptxloom_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "CUBIN;DEBUG;DEPENDENT_LAUNCH;TESTS;WERROR" "PREFIX"
    "SPECS;TARGETS;INCLUDE_DIRS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SPECS)
    message(FATAL_ERROR "usage: ptxloom_add_kernels(TARGET SPECS file... [PREFIX p] "
      "[TARGETS target...] [INCLUDE_DIRS folder...] [CUBIN] [DEBUG] [DEPENDENT_LAUNCH] [TESTS] [WERROR])")
  endif()
  if(NOT DEFINED arg_PREFIX)
    string(MAKE_C_IDENTIFIER "${target}" arg_PREFIX)
  endif()
  set(program ptxloom::ptxloom)
  if(PTXLOOM_EXECUTABLE)
    set(program "${PTXLOOM_EXECUTABLE}")
  elseif(NOT TARGET ptxloom::ptxloom)
    message(FATAL_ERROR "This ptxloom has no generator: set PTXLOOM_EXECUTABLE to one")
  endif()

  set(includes "")
  foreach(folder IN LISTS arg_INCLUDE_DIRS)
    cmake_path(ABSOLUTE_PATH folder NORMALIZE)
    list(APPEND includes -I "${folder}")
  endforeach()
  set(options --prefix ${arg_PREFIX})
  foreach(name IN LISTS arg_TARGETS)
    list(APPEND options --targets ${name})
  endforeach()
  if(arg_WERROR)
    list(APPEND options --werror)
  endif()
  if(arg_DEBUG)
    list(APPEND options --debug)
  endif()
  if(arg_DEPENDENT_LAUNCH)
    list(APPEND options --dependent-launch)
  endif()
  if(arg_CUBIN)
    find_program(PTXLOOM_PTXAS ptxas REQUIRED
      HINTS ${CUDAToolkit_BIN_DIR} PATHS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
    list(APPEND options --cubin --ptxas "${PTXLOOM_PTXAS}")
  endif()

  # CMake's Makefiles add each depfile to a cache that never forgets, so a deleted include would
  # regenerate its spec at every build. Without the cache they read the depfiles afresh.
  set(forget "")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    set(forget COMMAND "${CMAKE_COMMAND}" -E rm -f CMakeFiles/${target}.dir/compiler_depend.internal)
  endif()

  set(root "${CMAKE_CURRENT_BINARY_DIR}/${target}.ptxloom")
  set(sources "")
  foreach(spec IN LISTS arg_SPECS)
    cmake_path(ABSOLUTE_PATH spec NORMALIZE)
    cmake_path(GET spec STEM LAST_ONLY stem)
    set(base "${root}/${arg_PREFIX}/${stem}")
    if("${base}.c" IN_LIST sources)
      message(FATAL_ERROR "${target} has two specs called ${stem}")
    endif()
    # The header is a by-product so that it keeps its time when it does not change.
    add_custom_command(OUTPUT "${base}.c" BYPRODUCTS "${base}.h"
      COMMAND "${program}" build "${spec}" -o "${root}/${arg_PREFIX}" ${options} ${includes}
        --depfile "${base}.d"
      ${forget}
      DEPENDS "${spec}" "${program}" DEPFILE "${base}.d"
      COMMENT "Generating ${arg_PREFIX}/${stem}.c" VERBATIM)
    list(APPEND sources "${base}.c")
    if(arg_TESTS)
      add_test(NAME "${target}.${stem}" COMMAND "${program}" test "${spec}" ${includes})
      set_tests_properties("${target}.${stem}" PROPERTIES LABELS kernels)
    endif()
  endforeach()
  if(arg_TESTS)
    cmake_language(DEFER CALL enable_testing)
  endif()

  add_library(${target} STATIC ${sources})
  list(TRANSFORM sources REPLACE "\\.c$" ".h" OUTPUT_VARIABLE headers)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON PTXLOOM_HEADERS "${headers}")
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${root}>")
  target_link_libraries(${target} PUBLIC ptxloom::runtime)
  # There is nothing in these files to debug, and launches are several times as fast with -O2.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANG_AND_ID:C,GNU,Clang>:-O2;-ffunction-sections;-fdata-sections>")
  # A program takes only the variants that it calls.
  if(NOT MSVC AND NOT APPLE)
    target_link_options(${target} INTERFACE LINKER:--gc-sections)
  endif()
  if(TARGET ptxloom_emulator AND PTXLOOM_BUILD_EMULATOR)
    add_dependencies(${target} ptxloom_emulator)
  endif()
  add_custom_command(TARGET ${target} PRE_LINK VERBATIM COMMAND "${CMAKE_COMMAND}"
    -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/PtxloomCheckNames.cmake" ${headers})
endfunction()

cmake_policy(POP)
