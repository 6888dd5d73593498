# A toolchain file that compiles a static library for macOS on arm64, with the Python package ziglang.

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
execute_process(COMMAND python -c "import ziglang; print(ziglang.__path__[0], end='')"
  OUTPUT_VARIABLE zig_directory COMMAND_ERROR_IS_FATAL ANY)
# With -c, CMake's checks link nothing either: zig would compile libc++ for the first link.
set(CMAKE_CXX_COMPILER ${zig_directory}/zig c++ --target=aarch64-macos.14.0 -c)
# By default, zig adds sanitizers and debug information.
set(CMAKE_CXX_FLAGS_INIT "-fno-sanitize=all -g0")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "Unused: this build is not installed")
