# The one kernel source, compiled once for each instruction set. The library selects one at run
# time, and the rest of it is built for the baseline CPU.

set(SOMITE_INSTRUCTION_SETS "")

# MSVC has one flag for each vector width, and does not define the macros of some extensions.
function(somite_translate_for_msvc out)
  set(flags /O2)
  if("-mavx512f" IN_LIST ARGN)
    list(APPEND flags /arch:AVX512)
  elseif("-mavx2" IN_LIST ARGN)
    list(APPEND flags /arch:AVX2)
  endif()
  list(FILTER ARGN INCLUDE REGEX "^-m(fma|.*vnni|amx-.*)$")
  list(TRANSFORM ARGN TOUPPER)
  list(TRANSFORM ARGN REPLACE "^-M(.+)" "/D__\\1__")
  list(TRANSFORM ARGN REPLACE "-" "_")
  set(${out} ${flags} ${ARGN} PARENT_SCOPE)
endfunction()

# Kernels are optimized in every configuration. Otherwise inline functions would be emitted as weak
# symbols, and the linker could resolve a call from baseline code to an AVX-512 copy.
function(somite_add_kernels name directory)
  add_library(somite_${name} OBJECT cpp/src/${directory}/kernels.cpp)
  target_compile_definitions(somite_${name} PRIVATE SOMITE_INSTALL_KERNELS=install_${name}_kernels)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
    somite_translate_for_msvc(flags ${ARGN})
  else()
    set(flags $<IF:$<BOOL:${MSVC}>,/O2,-O3> ${ARGN})
  endif()
  target_compile_options(somite_${name} PRIVATE ${flags})
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # On Windows, GCC spills vectors with aligned moves but does not align the stack (bug 54412).
    target_compile_options(somite_${name} PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # This pass keeps a second copy of each integer accumulator, which costs a third of the search.
    target_compile_options(somite_${name} PRIVATE -fno-tree-pre)
  endif()
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*undefined")
    # In unrolled loops these checks triple the build time, and find little that ASan does not.
    target_compile_options(somite_${name} PRIVATE
      -fno-sanitize=null,alignment,pointer-overflow,object-size)
  endif()
  target_link_libraries(somite_${name} PRIVATE somite_settings somite_xsimd)
  set(SOMITE_OBJECTS ${SOMITE_OBJECTS} $<TARGET_OBJECTS:somite_${name}> PARENT_SCOPE)
  set(SOMITE_INSTRUCTION_SETS ${SOMITE_INSTRUCTION_SETS} ${name} PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512cd -mavx512vl -mfma)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # It warns of the deliberately undefined operands in its own AVX-512 header.
    list(APPEND avx512 -Wno-maybe-uninitialized -Wno-uninitialized)
  endif()
  if(SOMITE_SSE2)
    somite_add_kernels(sse2 kernels)
  else()
    set_property(SOURCE cpp/src/kernels/dispatch.cpp PROPERTY COMPILE_DEFINITIONS SOMITE_OMIT_SSE2)
  endif()
  somite_add_kernels(avx2 kernels -mavx2 -mfma)
  if(SOMITE_AVX512)
    somite_add_kernels(avx512 kernels ${avx512})
    somite_add_kernels(avx512vnni kernels/vnni ${avx512} -mavx512vnni)
    somite_add_kernels(amx kernels/amx -mamx-tile -mamx-int8)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  somite_add_kernels(neon kernels)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # xsimd selects a NEON intrinsic from a tuple of function pointers. Inside always_inline functions
    # GCC resolves those too late, and each addition stays a call. With flatten none is left.
    target_compile_options(somite_neon PRIVATE
      -DXSIMD_INLINE_HPP "-DXSIMD_INLINE=inline __attribute__((flatten))")
  endif()
  # Apple's baseline includes this extension.
  somite_add_kernels(dotprod kernels/dotprod $<$<NOT:$<PLATFORM_ID:Darwin>>:-march=armv8.2-a+dotprod>)
else()
  message(FATAL_ERROR "somite has kernels for x86-64 and AArch64, not ${CMAKE_SYSTEM_PROCESSOR}.")
endif()
