// Sequential file input and atomic file replacement. Failures throw
// std::filesystem::filesystem_error. The constructors and `commit` are in posix/ and windows/.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

namespace somite::detail {

constexpr const char* read_error = "cannot read the file";
constexpr const char* write_error = "cannot write the file";

[[noreturn]] void throw_file_error(const char* message, const std::filesystem::path& path,
                                   int error = errno);

/// Returns `path` for a message. On Windows, `path.string()` may throw or use a legacy encoding.
std::string to_utf8(const std::filesystem::path& path);

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// A regular file, read from start to end.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Fills `out` with the next bytes.
  void read(std::span<std::byte> out);

 private:
  std::filesystem::path path_;
  File file_;
  std::uint64_t size_ = 0;
};

/// Replaces a file atomically: readers see either the complete old content or the complete new one.
/// Symbolic links are followed, and permissions are kept.
class AtomicFile {
 public:
  /// Creates an empty temporary file with the extension of `path`, in the same directory.
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() { discard(); }

  void write(std::span<const std::byte> bytes);
  /// Instead of `write`: closes the temporary file and returns its path, for a writer that opens or
  /// replaces it. Windows permits neither in general while the file is open.
  [[nodiscard]] std::filesystem::path close();
  /// Flushes the temporary file to the disk, and renames it over the target.
  void commit();
  /// Removes the temporary file, unless it is committed.
  void discard() noexcept;

 private:
  [[nodiscard]] std::filesystem::path generate_temporary_path() const;

  std::filesystem::path path_;
  std::filesystem::path target_;          ///< `path_`, with symbolic links followed.
  std::filesystem::path temporary_path_;  ///< Empty once it is committed or discarded.
  File file_;
};

}  // namespace somite::detail
