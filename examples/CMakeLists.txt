# Each folder is a project of its own that builds against an install. Here they are built and run
# as part of ptxloom's tests.

# add_example(FOLDER PROGRAM [launcher...])
function(add_example folder program)
  add_subdirectory(${folder})
  ptxloom_configure_target(${program})
  add_test(NAME examples.${folder} COMMAND ${on_any_device} ${ARGN} $<TARGET_FILE:${program}>)
  set_tests_properties(examples.${folder} PROPERTIES LABELS examples SKIP_RETURN_CODE 77)
endfunction()

add_example(demo demo)
add_example(own_spec own_spec)
add_example(specialize specialize)
if(NOT PTXLOOM_KERNELS OR softmax IN_LIST PTXLOOM_KERNELS)
  add_example(shipped_kernel shipped_kernel)
endif()

find_package(CUDAToolkit QUIET)
if(TARGET CUDA::cudart)
  add_example(cuda_runtime cuda_runtime)
  set_property(TEST examples.cuda_runtime APPEND PROPERTY LABELS may_skip)
else()
  ptxloom_skip_test(examples.without_cuda_runtime "the CUDA toolkit")
endif()

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND AND MPIEXEC_EXECUTABLE)
  add_example(mpi mpi_gemm "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} 4)
  # Open MPI: stay on the loopback interface, on however few cores, and as root in a container.
  set_property(TEST examples.mpi APPEND PROPERTY ENVIRONMENT
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 ASAN_OPTIONS=detect_leaks=0)
  set_property(TEST examples.mpi PROPERTY TIMEOUT 120)
else()
  ptxloom_skip_test(examples.mpi "MPI")
endif()
