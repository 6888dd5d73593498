# The library, its headers and the package files for find_package(somite).

include(CMakePackageConfigHelpers)
configure_file(cmake/somite-config.cmake.in somite-config.cmake @ONLY)
write_basic_package_version_file(somite-config-version.cmake COMPATIBILITY SameMinorVersion)

# Adds the install rules of `component`. Further arguments apply to every rule.
function(somite_install_package component dll_directory library_directory include_directory
    package_directory)
  set(options COMPONENT ${component} ${ARGN})
  if(component STREQUAL "python")
    set(namelink NAMELINK_SKIP)  # A wheel would store the link as a second copy.
  endif()
  install(TARGETS somite EXPORT somite-${component}
    RUNTIME DESTINATION ${dll_directory} ${options}
    LIBRARY DESTINATION ${library_directory} ${options} ${namelink}
    ARCHIVE DESTINATION ${library_directory} ${options}
    INCLUDES DESTINATION ${include_directory})
  install(DIRECTORY cpp/include/somite DESTINATION ${include_directory} ${options})
  install(EXPORT somite-${component} FILE somite-targets.cmake NAMESPACE somite::
    DESTINATION ${package_directory} ${options})
  install(FILES
    ${PROJECT_BINARY_DIR}/somite-config.cmake ${PROJECT_BINARY_DIR}/somite-config-version.cmake
    DESTINATION ${package_directory} ${options})
endfunction()

if(SOMITE_INSTALL)
  somite_install_package(Unspecified ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR}
    ${CMAKE_INSTALL_INCLUDEDIR} ${CMAKE_INSTALL_LIBDIR}/cmake/somite)
endif()
