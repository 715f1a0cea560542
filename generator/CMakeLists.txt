find_path(YAML_INCLUDE_DIR yaml.h)
find_library(YAML_LIBRARY yaml)
if(NOT YAML_INCLUDE_DIR OR NOT YAML_LIBRARY)
  message(FATAL_ERROR "ptxloom's generator needs libyaml: install libyaml-dev or libyaml-devel")
endif()

# ptxloom_add_folder(FOLDER LIBRARY...) makes the library ptxloom_NAME from all the C files in FOLDER,
# where NAME is the folder's own name.
function(ptxloom_add_folder folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.c")
  add_library(ptxloom_${name} STATIC ${sources})
  ptxloom_configure_target(ptxloom_${name})
  target_link_libraries(ptxloom_${name} PUBLIC ${ARGN})
endfunction()

ptxloom_add_folder(support ptxloom_base m)
ptxloom_add_folder(target ptxloom_support)
ptxloom_add_folder(frontend ptxloom_target)
target_include_directories(ptxloom_frontend SYSTEM PRIVATE "${YAML_INCLUDE_DIR}")
target_link_libraries(ptxloom_frontend PRIVATE "${YAML_LIBRARY}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS layout/*.c tile/*.c codegen/*.c driver/*.c)
add_library(ptxloom_compiler STATIC ${sources})
ptxloom_configure_target(ptxloom_compiler)
# Debug builds check the IR between passes.
target_compile_definitions(ptxloom_compiler PRIVATE $<$<CONFIG:Debug>:PTXLOOM_VERIFY>)
target_link_libraries(ptxloom_compiler PUBLIC ptxloom_frontend)

ptxloom_add_folder(host ptxloom_compiler ptxloom_runtime)
ptxloom_add_folder(testing/eval ptxloom_frontend)
ptxloom_add_folder(testing/harness ptxloom_eval ptxloom_host)
ptxloom_add_folder(perf ptxloom_harness)
add_subdirectory(library)
add_subdirectory(cli)
