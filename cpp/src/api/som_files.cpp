// Saving and loading a map.
#include <algorithm>
#include <somite/som.hpp>
#include <stdexcept>
#include <utility>

#include "base/files.hpp"
#include "serialization/model_file.hpp"

namespace somite {

void SOM::save(const std::filesystem::path& path, const SaveOptions& save_options) const {
  detail::write_model_file({options(), model(), feature_names(), read_options()},
                           save_options.training_state, [&](detail::ByteBuffers buffers) {
                             detail::AtomicFile file(path);
                             for (const auto buffer : buffers) file.write(buffer);
                             file.commit();
                           });
}

std::vector<std::byte> SOM::to_bytes(const SaveOptions& save_options) const {
  std::vector<std::byte> bytes;
  detail::write_model_file({options(), model(), feature_names(), read_options()},
                           save_options.training_state, [&](detail::ByteBuffers buffers) {
                             std::size_t size = 0;
                             for (const auto buffer : buffers) size += buffer.size();
                             bytes.reserve(size);
                             for (const auto buffer : buffers)
                               bytes.insert(bytes.end(), buffer.begin(), buffer.end());
                           });
  return bytes;
}

SOM SOM::load(const std::filesystem::path& path,
              std::shared_ptr<const MetricFunction> metric_function) {
  detail::InputFile file(path);
  try {
    detail::ModelFile content =
        detail::read_model_file(file.size(), [&](std::span<std::byte> out) { file.read(out); });
    content.options.metric_function = std::move(metric_function);
    return assemble(std::move(content));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(detail::to_utf8(path) + ": " + error.what());
  }
}

SOM SOM::from_bytes(std::span<const std::byte> bytes,
                    std::shared_ptr<const MetricFunction> metric_function) {
  detail::ModelFile content = detail::read_model_file(bytes.size(), [&](std::span<std::byte> out) {
    std::copy_n(bytes.begin(), out.size(), out.begin());
    bytes = bytes.subspan(out.size());
  });
  content.options.metric_function = std::move(metric_function);
  return assemble(std::move(content));
}

}  // namespace somite
