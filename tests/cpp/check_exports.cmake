# The shared library exports nothing but the C API and the public names in the namespace somite.

execute_process(COMMAND ${NM} --dynamic --defined-only -j ${LIBRARY}
  OUTPUT_VARIABLE symbols OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" symbols "${symbols}")
foreach(symbol IN LISTS symbols)
  if(NOT symbol MATCHES "^(somite_|_Z[A-Z]+6somite)" OR symbol MATCHES "^_Z[A-Z]+6somite6detail")
    message(SEND_ERROR "${symbol} is exported, but is not in the public API")
  endif()
endforeach()
