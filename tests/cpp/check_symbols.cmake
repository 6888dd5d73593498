# A kernel object may define one external function: the one that installs its kernels. Of any
# other, such as an inline function, the linker keeps one copy for the whole program, and if that
# copy was built for AVX-512 it crashes on every other CPU. So does code that runs at start-up.
# xsimd's constant tables are external too, but they are the same data in every object.

execute_process(COMMAND ${NM} --defined-only --demangle ${OBJECT}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[0-9a-f]+ ([TWi] |t _GLOBAL__)[^\n]*\n" code "${symbols}")
if(NOT code MATCHES "^[0-9a-f]+ T somite::detail::install_${SIMD}_kernels[^\n]*\n$")
  message(FATAL_ERROR "Expected only somite::detail::install_${SIMD}_kernels(), found:\n${code}")
endif()
