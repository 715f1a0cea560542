# ptxloom::kernels, from every file under specs/ that names a kernel. include/loom/ holds a copy of
# its headers, so that a change to the kernels' API shows in review.

set(PTXLOOM_KERNELS "" CACHE STRING "The shipped specs to build, such as gemm;rmsnorm, or else all")
set(PTXLOOM_KERNEL_TARGETS "" CACHE STRING
  "The shipped kernels' targets, such as sm_80;sm_90a, or else the defaults")
option(PTXLOOM_KERNEL_DEPENDENT_LAUNCH "Let the shipped kernels overlap the kernel before them" OFF)

file(GLOB_RECURSE files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/specs/*.yaml")
set(specs "")
set(unknown ${PTXLOOM_KERNELS})
foreach(file IN LISTS files)
  cmake_path(GET file STEM LAST_ONLY stem)
  file(STRINGS "${file}" name REGEX "^[\"']?kernel[\"']? *:")
  if(name AND (NOT PTXLOOM_KERNELS OR stem IN_LIST PTXLOOM_KERNELS))
    list(APPEND specs "${file}")
    list(REMOVE_ITEM unknown "${stem}")
  endif()
endforeach()
if(unknown)
  message(FATAL_ERROR "PTXLOOM_KERNELS names what ptxloom does not ship: ${unknown}")
endif()

if(PTXLOOM_KERNEL_DEPENDENT_LAUNCH)
  set(dependent DEPENDENT_LAUNCH)
endif()
ptxloom_add_kernels(ptxloom_kernels PREFIX loom SPECS ${specs} ${dependent}
  TARGETS ${PTXLOOM_KERNEL_TARGETS}
  INCLUDE_DIRS "${PROJECT_SOURCE_DIR}/specs")
add_library(ptxloom::kernels ALIAS ptxloom_kernels)
set_target_properties(ptxloom_kernels PROPERTIES OUTPUT_NAME ptxloom-kernels EXPORT_NAME kernels
  ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# Only `ctest -C slow` gives every variant all of the added cases.
if(PTXLOOM_BUILD_TESTS)
  foreach(spec IN LISTS specs)
    cmake_path(GET spec STEM LAST_ONLY stem)
    add_test(NAME ptxloom_kernels.${stem} COMMAND ptxloom_cli test "${spec}" --sample)
    set_tests_properties(ptxloom_kernels.${stem} PROPERTIES LABELS "kernels;unsanitized")
    add_test(NAME slow.ptxloom_kernels.${stem} CONFIGURATIONS slow COMMAND ptxloom_cli test "${spec}")
  endforeach()
endif()

if(PTXLOOM_BUILD_TESTS AND NOT PTXLOOM_KERNELS)
  get_target_property(headers ptxloom_kernels PTXLOOM_HEADERS)
  set(script -P "${CMAKE_CURRENT_SOURCE_DIR}/CompareHeaders.cmake" ${headers})
  add_test(NAME generated.headers_are_fresh COMMAND "${CMAKE_COMMAND}" -DUPDATE=OFF ${script})
  add_custom_target(ptxloom_update_headers "${CMAKE_COMMAND}" -DUPDATE=ON ${script} VERBATIM)
  add_dependencies(ptxloom_update_headers ptxloom_kernels)
endif()
