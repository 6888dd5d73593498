cmake_minimum_required(VERSION 3.22...4.0)
project(somite_bench LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# The benchmark times this checkout, never an installed copy.
add_subdirectory(../.. somite EXCLUDE_FROM_ALL)

add_executable(somite_bench main.cpp)
target_link_libraries(somite_bench PRIVATE somite::somite)
add_executable(somite_bench_features features.cpp)
target_link_libraries(somite_bench_features PRIVATE somite::somite)
