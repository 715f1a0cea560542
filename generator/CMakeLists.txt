find_path(YAML_INCLUDE_DIR yaml.h)
find_library(YAML_LIBRARY yaml)
if(NOT YAML_INCLUDE_DIR OR NOT YAML_LIBRARY)
  message(FATAL_ERROR "ptxloom's generator needs libyaml: install libyaml-dev or libyaml-devel")
endif()

# ptxloom_add_folder(FOLDER LIBRARY...) makes the library ptxloom_NAME from all the C files in FOLDER,
# where NAME is the folder's own name. Its files may include only from the folders of those libraries,
# and of theirs in turn. So a cycle among the folders fails the build.
function(ptxloom_add_folder folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.c")
  add_library(ptxloom_${name} STATIC ${sources})
  ptxloom_configure_target(ptxloom_${name})
  target_link_libraries(ptxloom_${name} PUBLIC ${ARGN})
  set(visible ${folder})
  foreach(library IN LISTS ARGN)
    list(APPEND visible ${folders_of_${library}})
  endforeach()
  list(REMOVE_DUPLICATES visible)
  set(folders_of_ptxloom_${name} ${visible} PARENT_SCOPE)
  list(JOIN visible "," visible)
  add_custom_command(TARGET ptxloom_${name} PRE_LINK VERBATIM COMMAND "${CMAKE_COMMAND}"
    "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder}" "-DVISIBLE=${visible}"
    -P "${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake")
endfunction()

ptxloom_add_folder(support ptxloom_base m)
ptxloom_add_folder(timing ptxloom_base m)
ptxloom_add_folder(target ptxloom_support)
ptxloom_add_folder(frontend ptxloom_target)
target_include_directories(ptxloom_frontend SYSTEM PRIVATE "${YAML_INCLUDE_DIR}")
target_link_libraries(ptxloom_frontend PRIVATE "${YAML_LIBRARY}")
target_compile_definitions(ptxloom_frontend PRIVATE YAML_DECLARE_STATIC) # MinGW then takes either kind

ptxloom_add_folder(program ptxloom_frontend)
ptxloom_add_folder(layout ptxloom_base)
ptxloom_add_folder(ir ptxloom_frontend ptxloom_layout)
ptxloom_add_folder(analysis ptxloom_ir)
ptxloom_add_folder(irgen ptxloom_analysis)
ptxloom_add_folder(codegen ptxloom_ir)
ptxloom_add_folder(engines ptxloom_analysis ptxloom_codegen)
ptxloom_add_folder(transforms ptxloom_engines)
ptxloom_add_folder(driver ptxloom_program ptxloom_irgen ptxloom_transforms)
# Debug builds check the IR between passes.
target_compile_definitions(ptxloom_driver PRIVATE PTXLOOM_VERIFY=$<CONFIG:Debug>)

ptxloom_add_folder(host ptxloom_driver ptxloom_timing ptxloom_runtime)
ptxloom_add_folder(testing/eval ptxloom_frontend)
ptxloom_add_folder(testing/harness ptxloom_eval ptxloom_host)
ptxloom_add_folder(perf ptxloom_harness ptxloom_timing ptxloom_ptx)
add_subdirectory(library)
add_subdirectory(cli)
