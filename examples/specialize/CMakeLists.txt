cmake_minimum_required(VERSION 3.21)
project(specialize C)
if(NOT TARGET ptxloom::runtime)
  find_package(ptxloom REQUIRED)
endif()

add_executable(specialize main.c)
target_link_libraries(specialize PRIVATE ptxloom::compiler)
