# ptxloom_library is what the ptxloom program links. ptxloom::compiler is the same code for users,
# with the shipped specs built in: all of it linked into one object, in which only the names that
# start with ptxloom_ stay global. The runtime is left out, so that a program has just one.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ptxloom_library STATIC ${sources})
ptxloom_configure_target(ptxloom_library)
target_include_directories(ptxloom_library PUBLIC ../include)
target_link_libraries(ptxloom_library PUBLIC ptxloom_host)

file(GLOB_RECURSE specs CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/specs/*.yaml")
add_custom_command(OUTPUT shipped.c DEPENDS EmbedSpecs.cmake ${specs} VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/specs" -DOUTPUT=shipped.c
    -P "${CMAKE_CURRENT_SOURCE_DIR}/EmbedSpecs.cmake")
add_library(ptxloom_shipped STATIC shipped.c)
ptxloom_configure_target(ptxloom_shipped)

set(parts "")
set(unseen ptxloom_library ptxloom_shipped)
while(NOT unseen STREQUAL "")
  list(POP_FRONT unseen part)
  if(TARGET ${part} AND NOT part IN_LIST parts AND NOT part STREQUAL "ptxloom_runtime")
    list(APPEND parts ${part})
    get_target_property(linked ${part} LINK_LIBRARIES)
    list(APPEND unseen ${linked})
  endif()
endwhile()
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

# Names with a dot in front are the linker's own, on Windows.
add_custom_command(OUTPUT compiler.o DEPENDS ${parts} VERBATIM COMMAND_EXPAND_LISTS
  COMMAND "${CMAKE_LINKER}" -r -o compiler.o ${objects}
  COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=ptxloom_*" "--keep-global-symbol=.*"
    compiler.o
  COMMENT "Linking the compiler library into one object")
add_library(ptxloom_public_compiler STATIC "${CMAKE_CURRENT_BINARY_DIR}/compiler.o")
add_library(ptxloom::compiler ALIAS ptxloom_public_compiler)
set_target_properties(ptxloom_public_compiler PROPERTIES LINKER_LANGUAGE C
  OUTPUT_NAME ptxloom-compiler EXPORT_NAME compiler
  ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_include_directories(ptxloom_public_compiler INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/generator/include>")
target_link_libraries(ptxloom_public_compiler INTERFACE ptxloom_runtime m
  "$<BUILD_INTERFACE:${YAML_LIBRARY}>" "$<INSTALL_INTERFACE:yaml>")
if(TARGET ptxloom_emulator AND PTXLOOM_BUILD_EMULATOR)
  add_dependencies(ptxloom_public_compiler ptxloom_emulator)
endif()
