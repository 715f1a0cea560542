# The native parts of the Python package, which is laid out like an install: bin/, lib/ and share/.
# It reaches the compiler and the runtime through ctypes, so building it needs no Python.

file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(ptxloom_python MODULE "${CMAKE_CURRENT_BINARY_DIR}/empty.c")
target_link_libraries(ptxloom_python PRIVATE
  -Wl,--whole-archive ptxloom::compiler ptxloom::runtime -Wl,--no-whole-archive)
# The process may hold another copy of the runtime.
target_link_options(ptxloom_python PRIVATE "LINKER:-Bsymbolic")
set_target_properties(ptxloom_python PROPERTIES
  OUTPUT_NAME ptxloom-python PREFIX "" SUFFIX .so INSTALL_RPATH "$ORIGIN")
add_dependencies(ptxloom_python ptxloom_cli)

if(SKBUILD)
  install(TARGETS ptxloom_cli RUNTIME DESTINATION bin)
  install(TARGETS ptxloom_python ptxloom_emulator LIBRARY DESTINATION lib)
  install(DIRECTORY ../specs DESTINATION share/ptxloom)
  install(FILES ../generator/frontend/spec.schema.json DESTINATION share/ptxloom)
  return()
endif()

# The build tree has the package too, for PYTHONPATH=build/python.
file(GLOB parts CONFIGURE_DEPENDS ptxloom/*.py)
list(APPEND parts "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/lib" "${PROJECT_BINARY_DIR}/share")
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/ptxloom")
foreach(part IN LISTS parts)
  cmake_path(GET part FILENAME name)
  file(CREATE_LINK "${part}" "${CMAKE_CURRENT_BINARY_DIR}/ptxloom/${name}" SYMBOLIC)
endforeach()
