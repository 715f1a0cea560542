add_library(ptxloom_base STATIC arena.c file.c map.c text.c
  $<IF:$<BOOL:${WIN32}>,system_windows.c,system_posix.c>)
ptxloom_configure_target(ptxloom_base)
