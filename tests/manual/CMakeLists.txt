# The manual's examples.

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/*.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
add_test(NAME manual.specs
  COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/specs.sh" $<TARGET_FILE:ptxloom_cli> ${pages})
set_tests_properties(manual.specs PROPERTIES LABELS unsanitized)
add_test(NAME manual.links COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/links.sh" ${pages})
add_test(NAME manual.commands COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/commands.sh" ${pages})
set_tests_properties(manual.commands PROPERTIES
  ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR}")

if(PTXLOOM_INSTALL AND NOT PTXLOOM_SANITIZE)
  foreach(page IN ITEMS debugging tutorial)
    add_test(NAME manual.${page}
      COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/follow.sh" "${PROJECT_SOURCE_DIR}/docs/${page}.md")
  endforeach()
  add_test(NAME manual.fragments COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/fragments.sh")
  set_tests_properties(manual.debugging manual.tutorial manual.fragments PROPERTIES LABELS integration
    ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endif()
