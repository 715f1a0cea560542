# The install, its CMake and pkg-config files, and CPack. Every path in it is relative, so that it
# can be moved.

include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/ptxloom")
set(data_folder "${CMAKE_INSTALL_DATADIR}/ptxloom")

# What an install needs, without the tests.
add_custom_target(ptxloom_installed)
foreach(name IN ITEMS runtime kernels cli public_compiler emulator)
  if(TARGET ptxloom_${name})
    add_dependencies(ptxloom_installed ptxloom_${name})
  endif()
endforeach()

install(TARGETS ptxloom_runtime ptxloom_kernels EXPORT ptxloom
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
if(TARGET ptxloom_cli)
  install(TARGETS ptxloom_cli ptxloom_public_compiler EXPORT ptxloom)
  install(DIRECTORY generator/include/ptxloom TYPE INCLUDE)
endif()
if(PTXLOOM_BUILD_EMULATOR)
  install(TARGETS ptxloom_emulator)
endif()

get_target_property(headers ptxloom_kernels PTXLOOM_HEADERS)
install(FILES ${headers} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/loom")
install(DIRECTORY runtime/include/ptxloom TYPE INCLUDE)
install(DIRECTORY specs DESTINATION "${data_folder}")
install(FILES generator/frontend/spec.schema.json DESTINATION "${data_folder}")
install(FILES LICENSE TYPE DOC)

install(EXPORT ptxloom NAMESPACE ptxloom:: FILE ptxloomTargets.cmake
  DESTINATION "${package_folder}")

# The build tree is a package too, from the same files.
set(built "${PROJECT_BINARY_DIR}/${package_folder}")
export(EXPORT ptxloom NAMESPACE ptxloom:: FILE "${built}/ptxloomTargets.cmake")
configure_package_config_file(cmake/ptxloomConfig.cmake.in "${built}/ptxloomConfig.cmake"
  INSTALL_DESTINATION "${package_folder}" PATH_VARS data_folder)
write_basic_package_version_file("${built}/ptxloomConfigVersion.cmake"
  COMPATIBILITY SameMinorVersion)
foreach(script IN ITEMS PtxloomKernels.cmake PtxloomCheckNames.cmake)
  configure_file(generator/${script} "${built}/${script}" COPYONLY)
  install(FILES generator/${script} DESTINATION "${package_folder}")
endforeach()
install(FILES "${built}/ptxloomConfig.cmake" "${built}/ptxloomConfigVersion.cmake"
  DESTINATION "${package_folder}")

foreach(kind IN ITEMS BIN LIB INCLUDE DATA)
  file(RELATIVE_PATH to_${kind}
    "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_${kind}DIR}")
  string(REGEX REPLACE "/$" "" to_${kind} "${to_${kind}}")
endforeach()
if(UNIX)
  set(system_libraries [[-Wl,--gc-sections -Wl,-rpath,${libdir} -ldl -lpthread]])
endif()
set(packages ptxloom)
if(TARGET ptxloom_cli)
  list(APPEND packages ptxloom-compiler)
endif()
foreach(name IN LISTS packages)
  configure_file(cmake/${name}.pc.in package/${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/package/${name}.pc"
    DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The ptxloom authors")
  set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
  set(CPACK_PACKAGE_DESCRIPTION
    "Compiles YAML kernel specs to PTX with typed C launchers, and runs them on a GPU or the CPU.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6, libyaml-0-2")
  include(CPack)
endif()
