# Each script uses ptxloom as a project outside this tree would. See support.sh.

function(add_script name)
  add_test(NAME integration.${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh" ${ARGN})
  set_tests_properties(integration.${name} PROPERTIES LABELS integration SKIP_RETURN_CODE 77
    ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endfunction()

add_script(command_line)
add_script(outputs)
add_script(dependent_launch)

# These link the build's libraries by hand, or build their own, and so know nothing of sanitizers.
if(PTXLOOM_INSTALL AND NOT PTXLOOM_SANITIZE)
  foreach(name IN ITEMS add_subdirectory cubin cuda_types fetch_content find_package little_memory makefile
      meson mingw names ninja packages pkg_config plain_compiler)
    add_script(${name})
  endforeach()
  set_tests_properties(integration.fetch_content PROPERTIES COST 100)
endif()
