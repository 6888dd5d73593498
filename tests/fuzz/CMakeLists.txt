# A libFuzzer target for the model loader. tests/fuzz/run builds and runs it.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=address"
    OR BUILD_SHARED_LIBS)
  return()
endif()

# The directories that parse and validate are compiled again with coverage instrumentation. Their
# objects take precedence over those in the static library.
set(source_directory ${PROJECT_SOURCE_DIR}/cpp/src)
file(GLOB sources CONFIGURE_DEPENDS
  ${source_directory}/serialization/*.cpp ${source_directory}/model/*.cpp)
add_executable(somite_fuzz_model EXCLUDE_FROM_ALL ${sources}
  ${CMAKE_CURRENT_SOURCE_DIR}/model_loader.cpp)
somite_group_by_directory(somite_fuzz_model)
target_compile_options(somite_fuzz_model PRIVATE -fsanitize=fuzzer)
target_link_options(somite_fuzz_model PRIVATE -fsanitize=fuzzer)
target_link_libraries(somite_fuzz_model PRIVATE
  somite somite_settings somite_Eigen3 somite_nlohmann_json)
