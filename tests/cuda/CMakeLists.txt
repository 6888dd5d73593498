# The CUDA back end's tests. They run on the emulation, and on a device if there is one.

add_library(somite_cuda_emulated MODULE emulation.cpp)
target_link_libraries(somite_cuda_emulated PRIVATE somite_settings)
target_include_directories(somite_cuda_emulated PRIVATE .)
target_compile_definitions(somite_cuda_emulated PRIVATE SOMITE_VERSION="${PROJECT_VERSION}")
# A fortified longjmp rejects the jumps between the fibers' stacks.
target_compile_options(somite_cuda_emulated PRIVATE
  -O1 -U_FORTIFY_SOURCE -fno-strict-aliasing -Wno-unknown-pragmas)

file(GLOB tests CONFIGURE_DEPENDS test_*.cpp)
add_executable(somite_cuda_tests main.cpp ${tests} ${SOMITE_OBJECTS})
target_link_libraries(somite_cuda_tests PRIVATE somite_test_support)
target_compile_options(somite_cuda_tests PRIVATE -O0)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(somite_cuda_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

function(somite_add_cuda_test name library)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT SOMITE_CUDA_LIBRARY=${library} SKIP_RETURN_CODE 77)
endfunction()

somite_add_cuda_test(cuda_emulated $<TARGET_FILE:somite_cuda_emulated>
  somite_cuda_tests --test-suite-exclude=large)
if(SOMITE_CUDA_LIBRARY)
  somite_add_cuda_test(cuda_device ${SOMITE_CUDA_LIBRARY}
    somite_cuda_tests --test-suite-exclude=emulated)
  find_program(SOMITE_COMPUTE_SANITIZER compute-sanitizer PATHS /usr/local/cuda/bin)
  if(SOMITE_COMPUTE_SANITIZER AND EXISTS /dev/nvidiactl)
    foreach(tool memcheck racecheck synccheck)
      somite_add_cuda_test(cuda_${tool} ${SOMITE_CUDA_LIBRARY}
        ${SOMITE_COMPUTE_SANITIZER} --tool ${tool} --error-exitcode 1
        $<TARGET_FILE:somite_cuda_tests> --test-suite-exclude=emulated,large --test-case-exclude=*fork*)
    endforeach()
  endif()
endif()
