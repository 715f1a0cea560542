# What users link. It needs nothing but libc, and one header from base/.

add_library(ptxloom_runtime STATIC
  call.c context.c driver.c error.c image.c launch.c memory.c module.c narrow.c overlap.c
  platform.c scatter.c scratch.c shard.c steps.c stream.c unstored.c)
add_library(ptxloom::runtime ALIAS ptxloom_runtime)
ptxloom_configure_target(ptxloom_runtime)
set_target_properties(ptxloom_runtime PROPERTIES OUTPUT_NAME ptxloom EXPORT_NAME runtime
  ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_include_directories(ptxloom_runtime PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(ptxloom_runtime PRIVATE "PTXLOOM_LIBRARIES_FROM_PROGRAM=\"${libraries}\"")

if(UNIX)
  # Both are part of libc since glibc 2.34.
  target_link_libraries(ptxloom_runtime PUBLIC ${CMAKE_DL_LIBS} pthread)
  # CMake puts a link directory on a program's run path until it is installed, and that is how
  # PTXLOOM_DRIVER=emulator finds its library.
  target_link_directories(ptxloom_runtime INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/lib>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}>")
endif()
