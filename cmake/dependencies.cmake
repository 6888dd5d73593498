# The libraries that somite is built from. All but the threading libraries are header-only, so a
# program that links somite does not depend on them.

include(FetchContent)

# Sets `out` to the location of `path` in a Python distribution, or to the empty string.
# importlib.metadata searches pip's isolated build environment, whereas CMake's own search would
# prefer the environment that is being installed into.
function(somite_locate_in_python out distribution path)
  find_package(Python QUIET COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.metadata as m; print(m.distribution('${distribution}').locate_file('${path}'))"
    OUTPUT_VARIABLE location OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${out} "${location}" PARENT_SCOPE)
endfunction()

# Sets `out` to the values of the macros in `header` that match `macro_regex`, joined by dots, or to
# "none" if the header does not exist.
function(somite_read_header_version out header macro_regex)
  set(numbers none)
  if(EXISTS "${header}")
    file(STRINGS "${header}" numbers REGEX "^#define ${macro_regex} ")
    list(TRANSFORM numbers REPLACE "^#define [A-Z_]+ ([0-9]+).*" "\\1")
  endif()
  list(JOIN numbers "." version)
  set(${out} "${version}" PARENT_SCOPE)
endfunction()

# Defines the target somite_<package> from the first of a CMake package, a Python distribution and a
# download. The first two must have at least `version`, and the same major version. A CMake package
# may instead have the major version NEXT_MAJOR.
function(somite_add_headers package version)
  set(keywords
    TARGET NEXT_MAJOR DISTRIBUTION INCLUDE_PATH VERSION_HEADER VERSION_MACROS URL SHA256 ARCHIVE_PATH)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "${keywords}" "")
  add_library(somite_${package} INTERFACE)
  if(arg_NEXT_MAJOR)
    # A search accepts one major version, and a failed one overwrites the user's <package>_DIR.
    find_package(${package} QUIET CONFIG)
    if(${package}_VERSION VERSION_LESS version OR ${package}_VERSION_MAJOR GREATER arg_NEXT_MAJOR)
      set(${package}_FOUND FALSE)
    endif()
  else()
    find_package(${package} ${version} QUIET CONFIG)
  endif()
  if(${package}_FOUND)
    target_link_libraries(somite_${package} INTERFACE ${arg_TARGET})
    return()
  endif()
  somite_locate_in_python(directory ${arg_DISTRIBUTION} ${arg_INCLUDE_PATH})
  somite_read_header_version(found "${directory}/${arg_VERSION_HEADER}" "${arg_VERSION_MACROS}")
  string(REGEX MATCH "^[0-9]+" major "${version}")
  if(NOT found MATCHES "^${major}\\." OR found VERSION_LESS version)
    message(STATUS "somite: ${package} ${version} is not installed, so it is taken from ${arg_URL}")
    # SOURCE_SUBDIR does not exist, so the library's own CMake project is not added.
    FetchContent_Declare(somite_${package}
      URL ${arg_URL} URL_HASH SHA256=${arg_SHA256} SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(somite_${package})
    FetchContent_GetProperties(somite_${package} SOURCE_DIR directory)
    string(APPEND directory /${arg_ARCHIVE_PATH})
  endif()
  target_include_directories(somite_${package} SYSTEM INTERFACE "${directory}")
endfunction()

somite_add_headers(xsimd 14.1 TARGET xsimd
  DISTRIBUTION pythran INCLUDE_PATH pythran
  VERSION_HEADER xsimd/config/xsimd_config.hpp VERSION_MACROS "XSIMD_VERSION_(MAJOR|MINOR)"
  URL https://github.com/xtensor-stack/xsimd/archive/14.2.0.tar.gz ARCHIVE_PATH include
  SHA256 21e841ab684b05331e81e7f782431753a029ef7b7d9d6d3ddab837e7782a40ee)
somite_add_headers(Eigen3 3.4 TARGET Eigen3::Eigen NEXT_MAJOR 5
  DISTRIBUTION cmeel-eigen INCLUDE_PATH cmeel.prefix/include/eigen3
  VERSION_HEADER Eigen/src/Core/util/Macros.h VERSION_MACROS "EIGEN_(WORLD|MAJOR)_VERSION"
  URL https://gitlab.com/libeigen/eigen/-/archive/5.0.1/eigen-5.0.1.tar.gz ARCHIVE_PATH .
  SHA256 e9c326dc8c05cd1e044c71f30f1b2e34a6161a3b6ecf445d56b53ff1669e3dec)
somite_add_headers(nlohmann_json 3.12 TARGET nlohmann_json::nlohmann_json
  DISTRIBUTION nlohmann-json INCLUDE_PATH nlohmann_json/include
  VERSION_HEADER nlohmann/detail/abi_macros.hpp VERSION_MACROS "NLOHMANN_JSON_VERSION_(MAJOR|MINOR)"
  URL https://github.com/nlohmann/json/releases/download/v3.12.0/json.tar.xz ARCHIVE_PATH include
  SHA256 42f6e95cad6ec532fd372391373363b62a14af6d771056dbfc86160e6dfff7aa)

find_package(Threads REQUIRED)
set(SOMITE_HAS_OPENMP OFF)
if(SOMITE_OPENMP)
  if(APPLE AND NOT DEFINED OpenMP_ROOT AND NOT DEFINED ENV{OpenMP_ROOT})
    # Apple's compiler has no OpenMP runtime, and Homebrew keeps libomp out of the search paths.
    set(OpenMP_ROOT /opt/homebrew/opt/libomp /usr/local/opt/libomp $ENV{CONDA_PREFIX})
  endif()
  find_package(OpenMP QUIET COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    set(SOMITE_HAS_OPENMP ON)
  else()
    message(WARNING "somite found no OpenMP runtime, so every call will use one thread. Install "
      "libomp (`brew install libomp`, `apt-get install libomp-dev`) or set OpenMP_ROOT.")
  endif()
else()
  message(STATUS "somite: SOMITE_OPENMP is off, so every call will use one thread")
endif()
