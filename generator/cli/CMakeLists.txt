file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(ptxloom_cli ${sources})
add_executable(ptxloom::ptxloom ALIAS ptxloom_cli)
ptxloom_configure_target(ptxloom_cli)
set_target_properties(ptxloom_cli PROPERTIES OUTPUT_NAME ptxloom EXPORT_NAME ptxloom)
target_link_libraries(ptxloom_cli PRIVATE ptxloom_library ptxloom_harness ptxloom_check ptxloom_perf)
if(MINGW) # the stack that Linux gives, which the limits on nesting assume
  target_link_options(ptxloom_cli PRIVATE "LINKER:--stack,8388608")
endif()

file(RELATIVE_PATH specs "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/ptxloom/specs")
target_compile_definitions(ptxloom_cli PRIVATE
  "PTXLOOM_VERSION=\"${PROJECT_VERSION}\"" "PTXLOOM_SPECS_FROM_PROGRAM=\"${specs}\"")

# As in an install, the program finds the shipped specs beside its own folder.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/ptxloom")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/specs" "${PROJECT_BINARY_DIR}/share/ptxloom/specs" SYMBOLIC
  RESULT link_error)
if(link_error) # Windows lets few users make links.
  file(COPY "${PROJECT_SOURCE_DIR}/specs" DESTINATION "${PROJECT_BINARY_DIR}/share/ptxloom")
endif()
