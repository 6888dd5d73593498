cmake_minimum_required(VERSION 3.22...4.0)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(somite VERSION ${version} LANGUAGES CXX)

option(SOMITE_OPENMP "Use several threads if the compiler has OpenMP" ON)
option(SOMITE_PYTHON "Build the Python module somite._core" OFF)
option(SOMITE_TESTS "Build the C++ tests, which need doctest" OFF)
option(SOMITE_INSTALL "Install the library and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(SOMITE_SSE2 "On x86-64, build the kernels for CPUs without AVX2" ON)
option(SOMITE_AVX512 "On x86-64, build the AVX-512 kernels too" ON)
option(SOMITE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

include(GNUInstallDirs)
if(SOMITE_PYTHON)
  set(BUILD_SHARED_LIBS ON)  # The wheel has one copy of the library, for Python, C and C++.
  find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
include(cmake/dependencies.cmake)

# What all of the project's own code is compiled with. The search's error bounds and the promise of
# the same bits everywhere hold only for arithmetic done as written, so nothing is fused or
# reordered, whatever flags a parent project sets.
add_library(somite_settings INTERFACE)
target_compile_features(somite_settings INTERFACE cxx_std_20)
if(MSVC)
  # MSVC fuses nothing under /fp:precise, but clang-cl does. C4251 and C4275 concern the standard
  # library's types in exported classes.
  target_compile_options(somite_settings INTERFACE
    /fp:precise $<$<CXX_COMPILER_ID:Clang>:/clang:-ffp-contract=off>
    /utf-8 /bigobj /permissive- /wd4251 /wd4275)
else()
  target_compile_options(somite_settings INTERFACE
    -fno-fast-math -ffp-contract=off -fno-math-errno
    -Wall -Wextra -Wpedantic -Wno-psabi $<$<BOOL:${SOMITE_WERROR}>:-Werror>)
endif()
if(WIN32)
  target_compile_definitions(somite_settings INTERFACE NOMINMAX=1 _CRT_SECURE_NO_WARNINGS)
endif()
target_include_directories(somite_settings INTERFACE cpp/include cpp/src)
target_compile_definitions(somite_settings INTERFACE SOMITE_AVX512=$<BOOL:${SOMITE_AVX512}>)

# With CMAKE_UNITY_BUILD each directory is compiled as one file, so its local names must differ.
function(somite_group_by_directory target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME directory)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${directory})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

set(system_directory posix)
if(WIN32)
  set(system_directory windows)
endif()
file(GLOB sources CONFIGURE_DEPENDS cpp/src/base/*.cpp cpp/src/base/${system_directory}/*.cpp)
add_library(somite_base OBJECT ${sources})
set_target_properties(somite_base PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(somite_base PRIVATE somite_settings PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/cpp/src/(base/.+|kernels/(.+/)?kernels\\.cpp)$")
add_library(somite_objects OBJECT ${sources})
somite_group_by_directory(somite_objects)
target_compile_options(somite_objects PRIVATE $<$<CONFIG:>:-O3>)
# Eigen's own threads would make the bits depend on their number.
target_compile_definitions(somite_objects PRIVATE
  SOMITE_VERSION="${PROJECT_VERSION}" EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)
set(system_libraries Threads::Threads ${CMAKE_DL_LIBS})
if(SOMITE_HAS_OPENMP)
  list(APPEND system_libraries OpenMP::OpenMP_CXX)
endif()
target_link_libraries(somite_objects PRIVATE
  ${system_libraries} somite_settings somite_xsimd somite_Eigen3 somite_nlohmann_json)
# The tests of internal code link these objects, since a shared library exports only the API.
set(SOMITE_OBJECTS $<TARGET_OBJECTS:somite_base> $<TARGET_OBJECTS:somite_objects>)
include(cmake/kernels.cmake)

add_library(somite ${SOMITE_OBJECTS})
add_library(somite::somite ALIAS somite)
target_compile_features(somite PUBLIC cxx_std_20)
target_include_directories(somite PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)
target_link_libraries(somite PRIVATE ${system_libraries})
if(BUILD_SHARED_LIBS)
  include(cmake/shared.cmake)
endif()

include(cmake/cuda.cmake)
include(cmake/install.cmake)
if(SOMITE_PYTHON)
  include(cmake/python.cmake)
endif()
if(SOMITE_TESTS)
  enable_testing()
  enable_language(C)
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/c)
  add_subdirectory(tests/fuzz)
  if(SOMITE_CUDA AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    add_subdirectory(tests/cuda)
  endif()
endif()
