add_library(spec_test_support STATIC support.c)
ptxloom_configure_target(spec_test_support)
target_link_libraries(spec_test_support PUBLIC ptxloom_frontend PkgConfig::CMOCKA)
target_compile_definitions(spec_test_support PUBLIC
  "SOURCE_ROOT=\"${ptxloom_SOURCE_DIR}\"" "WORK_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}/work\"")

foreach(name document limits mistakes schema typing)
  ptxloom_add_unit_test(spec.${name} SOURCES ${name}_test.c LIBRARIES spec_test_support)
endforeach()

find_package(Python3 3.11 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME spec.validator
    COMMAND "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/validate_schema.py")
  set_tests_properties(spec.validator PROPERTIES SKIP_RETURN_CODE 77 LABELS unsanitized)
else()
  ptxloom_skip_test(spec.validator "Python 3.11")
endif()
