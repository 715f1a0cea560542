add_library(spec_test_support STATIC support.c)
ptxloom_configure_target(spec_test_support)
target_link_libraries(spec_test_support PUBLIC ptxloom_frontend PkgConfig::CMOCKA)
target_compile_definitions(spec_test_support PUBLIC
  "SOURCE_ROOT=\"${ptxloom_SOURCE_DIR}\"" "WORK_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}/work\"")

foreach(name document limits mistakes schema typing)
  ptxloom_add_unit_test(spec.${name} SOURCES ${name}_test.c LIBRARIES spec_test_support)
endforeach()

ptxloom_add_python_test(spec.validator validate_schema.py LABELS unsanitized)
