# The C API's tests and the manual's C example, in strict C99.

add_executable(somite_c_tests test_c_api.c)
target_link_libraries(somite_c_tests PRIVATE somite::somite)
target_compile_definitions(somite_c_tests PRIVATE
  SOMITE_TEST_MODELS="${PROJECT_SOURCE_DIR}/tests/cpp/models")
add_test(NAME c_api COMMAND somite_c_tests)
somite_test_page(docs_c ${PROJECT_SOURCE_DIR}/docs/c.md c)

# The C++ driver links the sanitizers' C++ runtime.
set_target_properties(somite_c_tests docs_c PROPERTIES
  C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
if(NOT MSVC)
  target_compile_options(somite_c_tests PRIVATE
    -O0 -Wall -Wextra -pedantic-errors $<$<BOOL:${SOMITE_WERROR}>:-Werror>)
endif()
