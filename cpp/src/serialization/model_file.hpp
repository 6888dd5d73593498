// The fields of a model file. docs/model-file.md lists them.
#pragma once

#include <map>
#include <string>

#include "model/model.hpp"
#include "serialization/container.hpp"

namespace somite::detail {

struct ModelFile {
  Options options;
  Model model;
  std::vector<std::string> feature_names;
  std::map<std::string, std::string> read_options;
};

/// Passes the file's bytes to `write`. Without `training_state`, a finished fit's sums are replaced
/// by its rounded denominators.
void write_model_file(ModelFile content, bool training_state,
                      const std::function<void(ByteBuffers)>& write);

/// Reads `size` bytes through `read`, and migrates older versions. The result is not yet validated.
ModelFile read_model_file(std::uint64_t size,
                          const std::function<void(std::span<std::byte>)>& read);

}  // namespace somite::detail
