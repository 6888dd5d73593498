#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <utility>

namespace somite::detail {
namespace {

namespace fs = std::filesystem;
using Status = struct stat;

// A pipe has no size to check, and a rename would destroy a device.
void check_regular_file(const Status& status, const char* message, const fs::path& path) {
  if (!S_ISREG(status.st_mode))
    throw_file_error(message, path, S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP);
}

// Returns null and sets errno on failure.
File open_file(const fs::path& path, int flags, mode_t permissions = 0) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, permissions);
  if (descriptor < 0) return nullptr;
  File file(fdopen(descriptor, (flags & O_WRONLY) != 0 ? "wb" : "rb"));
  if (!file) close(descriptor);
  return file;
}

// Returns the status of the file at `path`, if one exists. Throws if it must not be replaced.
std::optional<Status> stat_existing_file(const fs::path& path) {
  Status status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) throw_file_error(write_error, path);
    return {};
  }
  check_regular_file(status, write_error, path);
  // A rename checks only the directory's permissions, so a read-only file is protected here.
  if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) throw_file_error(write_error, path);
  return status;
}

// Unlike fs::canonical, this also follows a link to a file that does not exist yet.
fs::path follow_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

// Copies the owner, group and mode where permitted. If the group cannot be kept, the new group's
// permissions are limited to those of other users.
void copy_permissions(const Status& status, int descriptor) {
  const bool has_same_group = fchown(descriptor, status.st_uid, status.st_gid) == 0 ||
                              fchown(descriptor, static_cast<uid_t>(-1), status.st_gid) == 0;
  const mode_t mode = status.st_mode & 0777;
  fchmod(descriptor, has_same_group ? mode : mode & (0707 | (mode << 3)));
}

}  // namespace

InputFile::InputFile(fs::path path)
    : path_(std::move(path)), file_(open_file(path_, O_RDONLY | O_NONBLOCK)) {
  Status status{};
  if (!file_ || fstat(fileno(file_.get()), &status) != 0) throw_file_error(read_error, path_);
  check_regular_file(status, read_error, path_);
  size_ = static_cast<std::uint64_t>(status.st_size);
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  const auto existing = stat_existing_file(path_);
  target_ = follow_links(path_);
  temporary_path_ = generate_temporary_path();
  file_ = open_file(temporary_path_, O_WRONLY | O_CREAT | O_EXCL, existing ? 0600 : 0666);
  if (!file_) throw_file_error(write_error, path_);
  if (existing) copy_permissions(*existing, fileno(file_.get()));
}

void AtomicFile::commit() {
  if (!file_) file_ = open_file(temporary_path_, O_WRONLY);
  if (!file_ || std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0 ||
      std::rename(temporary_path_.c_str(), target_.c_str()) != 0)
    throw_file_error(write_error, path_);
  file_.reset();
  temporary_path_.clear();
  // The new file is complete, so a directory that cannot be synced is not an error.
  if (const File directory = open_file(target_.parent_path() / ".", O_RDONLY))
    fsync(fileno(directory.get()));
}

}  // namespace somite::detail
