# The module somite._core. It links the shared library, which is installed in the same directory,
# with the headers and the CMake package.

somite_locate_in_python(pybind11_hint pybind11 pybind11/share/cmake/pybind11)
find_package(pybind11 3 CONFIG REQUIRED HINTS "${pybind11_hint}")

file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${bindings})
# The library does not export AtomicFile, so the module has its own copy of `base`.
target_link_libraries(_core PRIVATE somite somite_base somite_settings)
target_compile_definitions(_core PRIVATE SOMITE_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)

install(TARGETS _core LIBRARY DESTINATION somite COMPONENT python EXCLUDE_FROM_ALL)
somite_install_package(python somite somite somite/include somite/cmake EXCLUDE_FROM_ALL)
