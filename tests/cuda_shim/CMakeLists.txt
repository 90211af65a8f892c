# Builds the unchanged sources of csrc/cuda for the CPU, as a stand-in for huegen._native.cuda.
cmake_minimum_required(VERSION 3.22)
project(emulated_cuda LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
file(GLOB kernels ${CSRC}/cuda/*.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++;-fsanitize=address,undefined")
set_source_files_properties(runtime.cpp PROPERTIES COMPILE_OPTIONS -fsanitize=address)
pybind11_add_module(emulated_cuda NO_EXTRAS module.cpp fibers.cpp runtime.cpp ${CSRC}/cuda/bindings.cpp ${kernels})
target_include_directories(emulated_cuda PRIVATE . ${CSRC}) # ours first, for cuda/ptx.cuh
target_compile_options(emulated_cuda PRIVATE -O1 -g1 -fno-sanitize-recover=all -fcf-protection=none -Wno-psabi)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(emulated_cuda PRIVATE -mf16c)
endif()
target_link_options(emulated_cuda PRIVATE -fsanitize=address,undefined)
