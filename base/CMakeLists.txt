add_library(ptxloom_base STATIC arena.c file.c map.c text.c)
ptxloom_configure_target(ptxloom_base)
