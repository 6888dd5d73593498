find_package(doctest 2.4 QUIET CONFIG)
if(NOT doctest_FOUND)
  message(FATAL_ERROR " The C++ tests need doctest. On Debian: apt-get install doctest-dev")
endif()

if(WIN32 AND CMAKE_CROSSCOMPILING)
  # doctest's include directory has the host's C library too, so only its header is used.
  get_target_property(directory doctest::doctest INTERFACE_INCLUDE_DIRECTORIES)
  file(COPY ${directory}/doctest DESTINATION include)
  set_target_properties(doctest::doctest PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/include)
endif()

add_library(somite_test_support OBJECT reference.cpp samples.cpp)
set_target_properties(somite_test_support PROPERTIES UNITY_BUILD OFF)
target_compile_options(somite_test_support PRIVATE -O1)
target_include_directories(somite_test_support PUBLIC .)
target_link_libraries(somite_test_support PUBLIC somite_settings doctest::doctest ${system_libraries})

file(GLOB tests CONFIGURE_DEPENDS main.cpp test_*.cpp)
add_executable(somite_tests ${tests} ${SOMITE_OBJECTS})
target_link_libraries(somite_tests PRIVATE somite_test_support)
target_compile_definitions(somite_tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  SOMITE_TEST_MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models"
  SOMITE_TEST_OPENMP=$<BOOL:${SOMITE_HAS_OPENMP}>)
# The tests take longer to build than to run, so only the brute-force references are optimized.
target_compile_options(somite_tests PRIVATE -O0)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(somite_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The suite "once" does not depend on the kernels. All other tests run at every instruction set.
add_test(NAME once COMMAND somite_tests --test-suite=once)
foreach(simd IN LISTS SOMITE_INSTRUCTION_SETS)
  # This one changes only the 8-bit product, and is slow under emulation.
  set(cases "$<IF:$<STREQUAL:${simd},dotprod>,*8-bit*,*>")
  add_test(NAME ${simd} COMMAND somite_tests --test-suite-exclude=once --test-case=${cases})
  set_tests_properties(${simd} PROPERTIES ENVIRONMENT SOMITE_SIMD=${simd} SKIP_RETURN_CODE 77)
  # Sanitizers change what is inlined, and their builds are not shipped. The check reads ELF.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize" AND NOT WIN32 AND NOT APPLE)
    add_test(NAME ${simd}_symbols COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DSIMD=${simd}
      -DOBJECT=$<TARGET_OBJECTS:somite_${simd}> -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
  endif()
endforeach()

if(BUILD_SHARED_LIBS AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize" AND NOT WIN32 AND NOT APPLE)
  add_test(NAME exports COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:somite>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
endif()

# Builds and runs a page's blocks in `language`, in order: inside a main, unless they have one.
function(somite_test_page name page language)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} rest)
  set(code "")
  while(rest MATCHES "```${language}\n([^`]*)```(.*)")
    string(APPEND code "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  if(NOT code MATCHES "int main\\(")
    string(REGEX MATCHALL "#include [^\n]*\n" includes "${code}")
    string(JOIN "" includes ${includes})
    string(REGEX REPLACE "#include [^\n]*\n" "" code "${code}")
    set(code "${includes}int main() {\n${code}}\n")
  endif()
  file(CONFIGURE OUTPUT ${name}.${language} CONTENT "@code@" @ONLY)
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.${language})
  target_link_libraries(${name} PRIVATE somite::somite Threads::Threads)
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name})
endfunction()
somite_test_page(docs_cpp ${PROJECT_SOURCE_DIR}/docs/cpp.md cpp)
somite_test_page(docs_readme ${PROJECT_SOURCE_DIR}/README.md cpp)

if(SOMITE_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
  add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
  add_test(NAME example_with_find_package COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${PROJECT_SOURCE_DIR}/cpp/examples ${CMAKE_CURRENT_BINARY_DIR}/example
    --build-generator ${CMAKE_GENERATOR}
    --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
      -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
      "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS} -Wall -Wextra -Wpedantic -Werror"
    --test-command monitor)
  set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(example_with_find_package PROPERTIES FIXTURES_REQUIRED installed)
endif()

# ThreadSanitizer is too slow for all of the tests, and most start no thread. It sees OpenMP's
# barriers only through Archer, which comes with LLVM's runtime.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  add_test(NAME threads COMMAND somite_tests --test-case=*thread*,*cancel*)
  cmake_path(GET OpenMP_omp_LIBRARY PARENT_PATH runtime_directory)
  get_directory_property(all_tests TESTS)
  set_property(TEST ${all_tests} APPEND PROPERTY ENVIRONMENT
    OMP_TOOL_LIBRARIES=${runtime_directory}/libarcher.so TSAN_OPTIONS=ignore_noninstrumented_modules=1)
endif()
