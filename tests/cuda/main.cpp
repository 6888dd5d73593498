// The suite "large" is too slow to emulate, and the suite "emulated" injects faults.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>
#include <somite/build_info.hpp>

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  const std::string status = somite::build_info().cuda;
  std::cout << "CUDA: " << status << '\n';
  if (status == "no driver" || status == "no device") return skipped;
  return doctest::Context(argc, argv).run();
}
