# The settings of a shared library, which exports only the public API.

target_compile_definitions(somite_objects PRIVATE SOMITE_SHARED SOMITE_BUILDING)
target_compile_definitions(somite INTERFACE SOMITE_SHARED)
# One file without links, which a wheel cannot hold. Patch releases keep the ABI.
set_target_properties(somite PROPERTIES
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(APPLE)
  set_target_properties(somite PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)  # For libomp.
elseif(NOT WIN32)
  # Hidden visibility does not cover instantiations of the standard library's templates.
  set(version_script ${CMAKE_CURRENT_LIST_DIR}/exports.map)
  set_target_properties(somite PROPERTIES LINK_DEPENDS ${version_script})
  # Calls inside the library are then inlined and bound as in a static one.
  target_compile_options(somite_objects PRIVATE -fno-semantic-interposition)
  target_link_options(somite PRIVATE
    LINKER:--version-script=${version_script} LINKER:-Bsymbolic-functions)
endif()
