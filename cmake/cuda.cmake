# libsomite_cuda.so: the device code and the static CUDA runtime. somite loads it at the first CUDA
# call, so nothing links to it. nvcc runs as a custom command, which costs no configuration time.

set(SOMITE_CUDA AUTO CACHE STRING "Build the CUDA library: AUTO (if nvcc is usable), ON or OFF")
set_property(CACHE SOMITE_CUDA PROPERTY STRINGS AUTO ON OFF)
# Code for sm_80 also runs on 8.6 and 8.9. The driver compiles the PTX for later devices.
set(SOMITE_CUDA_TARGETS sm_80,sm_90,sm_100,sm_120,compute_80 CACHE STRING "nvcc's `code=` list")

add_custom_target(somite_cuda ALL)
if(NOT SOMITE_CUDA OR (SOMITE_CUDA STREQUAL "AUTO" AND (CMAKE_CROSSCOMPILING OR WIN32 OR APPLE)))
  return()
endif()

find_program(SOMITE_NVCC nvcc PATHS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
set(nvcc ${SOMITE_NVCC} -std=c++20 -ccbin ${CMAKE_CXX_COMPILER}
  "-gencode=arch=compute_80,code=[${SOMITE_CUDA_TARGETS}]")
# This fails if nvcc is missing, is older than a target, or rejects the host compiler.
execute_process(COMMAND ${nvcc} -M -x cu /dev/null
  RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE nvcc_message)
if(NOT status EQUAL 0)
  if(NOT SOMITE_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR " SOMITE_CUDA=ON needs nvcc 12.8 or later: ${status} ${nvcc_message}")
  endif()
  message(STATUS "somite: nvcc 12.8 or later is not usable, so the CUDA library is omitted")
  return()
endif()

set(SOMITE_CUDA_LIBRARY ${PROJECT_BINARY_DIR}/libsomite_cuda.so)
set(source_directory ${PROJECT_SOURCE_DIR}/cpp/src/backend/cuda/library)
file(GLOB cuda_sources CONFIGURE_DEPENDS ${source_directory}/* cpp/src/device/engine.hpp
  cpp/src/base/random.hpp cpp/include/somite/rows.hpp cpp/include/somite/grid.hpp)
# The exact distances have the CPU's bits only if no operation is fused.
add_custom_command(OUTPUT ${SOMITE_CUDA_LIBRARY} DEPENDS ${cuda_sources} VERBATIM
  COMMAND ${nvcc} -O3 -fmad=false --expt-relaxed-constexpr
    -shared -cudart=static -Xfatbin=-compress-all
    -Xcompiler=-fPIC,-fvisibility=hidden -Xlinker=--exclude-libs=ALL,--strip-all
    $<$<BOOL:${SOMITE_WERROR}>:-Werror=all-warnings> -DSOMITE_VERSION="${PROJECT_VERSION}"
    -I${PROJECT_SOURCE_DIR}/cpp/include -I${PROJECT_SOURCE_DIR}/cpp/src
    ${source_directory}/engine.cu -o ${SOMITE_CUDA_LIBRARY} COMMAND_EXPAND_LISTS)
add_custom_target(somite_cuda_library DEPENDS ${SOMITE_CUDA_LIBRARY})
add_dependencies(somite_cuda somite_cuda_library)

if(SOMITE_PYTHON)
  install(PROGRAMS ${SOMITE_CUDA_LIBRARY} DESTINATION somite COMPONENT python EXCLUDE_FROM_ALL)
endif()
if(SOMITE_INSTALL)
  install(PROGRAMS ${SOMITE_CUDA_LIBRARY} DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
