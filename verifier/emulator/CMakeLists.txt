# The CUDA Driver API on the CPU. Programs open it with dlopen, and only its tests link to it.

find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS driver/*.c execution/*.c isa/*.c machine/*.c sanitizer/*.c)
add_library(ptxloom_emulator_objects OBJECT ${sources})
ptxloom_configure_target(ptxloom_emulator_objects)
target_link_libraries(ptxloom_emulator_objects PUBLIC ptxloom_ptx Threads::Threads m)

# Every test of a kernel runs on it, so its loops over lanes must become vector code in any build.
# It passes vectors only to functions that are inlined, so no calling convention is at stake.
target_compile_options(ptxloom_emulator_objects
  PRIVATE -O3 -fno-math-errno -fno-trapping-math -Wno-psabi)

add_library(ptxloom_emulator SHARED)
ptxloom_configure_target(ptxloom_emulator)
set_target_properties(ptxloom_emulator PROPERTIES OUTPUT_NAME ptxloom-emulator)
target_link_libraries(ptxloom_emulator PRIVATE ptxloom_emulator_objects)

# It keeps its devices' state for the life of the process, and its symbols are its own even when a
# real driver is loaded too.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(ptxloom_emulator PRIVATE "LINKER:-z,nodelete" "LINKER:-Bsymbolic-functions")
endif()

# GCC cannot align Windows's stack for wide vectors. The DLL needs no other of MinGW's.
if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_compile_options(ptxloom_emulator_objects PRIVATE -Wa,-muse-unaligned-vector-move)
  target_link_options(ptxloom_emulator PRIVATE -static)
endif()
