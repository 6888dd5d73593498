#include "base/files.hpp"

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <string>
#include <utility>
#include <vector>

namespace somite::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_last_error(const char* message, const fs::path& path) {
  const int code = static_cast<int>(GetLastError());
  throw fs::filesystem_error(message, path, std::error_code(code, std::system_category()));
}

HANDLE get_handle(const File& file) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(file.get())));
}

// Returns null and sets the last error on failure. As on POSIX, others may open the file too.
File open_file(const fs::path& path, DWORD access, DWORD disposition,
               SECURITY_ATTRIBUTES* security = nullptr) {
  constexpr DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const HANDLE handle = CreateFileW(path.c_str(), access, sharing, security, disposition,
                                    FILE_ATTRIBUTE_NORMAL, nullptr);
  if (handle == INVALID_HANDLE_VALUE) return nullptr;
  const int descriptor = _open_osfhandle(reinterpret_cast<std::intptr_t>(handle), _O_NOINHERIT);
  File file(descriptor < 0 ? nullptr : _fdopen(descriptor, access == GENERIC_READ ? "rb" : "wb"));
  if (!file) {
    descriptor < 0 ? CloseHandle(handle) : _close(descriptor);
    SetLastError(ERROR_TOO_MANY_OPEN_FILES);
  }
  return file;
}

bool has_attribute(const fs::path& path, DWORD attribute) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute) != 0;
}

// Like `open_file`, but throws for a directory, a pipe or a device.
File open_regular_file(const fs::path& path, DWORD access, const char* message) {
  if (has_attribute(path, FILE_ATTRIBUTE_DIRECTORY)) throw_file_error(message, path, EISDIR);
  File file = open_file(path, access, OPEN_EXISTING);
  if (file && GetFileType(get_handle(file)) != FILE_TYPE_DISK)
    throw_file_error(message, path, ENOTSUP);
  return file;
}

fs::path follow_links(const fs::path& path, const File& file) {
  if (!has_attribute(path, FILE_ATTRIBUTE_REPARSE_POINT)) return path;
  std::wstring name(UNICODE_STRING_MAX_CHARS, L'\0');
  name.resize(
      GetFinalPathNameByHandleW(get_handle(file), name.data(), UNICODE_STRING_MAX_CHARS, 0));
  if (name.empty()) throw_last_error(write_error, path);
  return name;
}

// Returns a security descriptor with the file's access control list, or nothing if it has none.
std::vector<std::byte> read_permissions(const fs::path& path) {
  DWORD size = 0;
  GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> descriptor(size);
  if (!GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, descriptor.data(), size, &size))
    descriptor.clear();
  return descriptor;
}

// A rename fails while a reader, such as a virus scanner, has either file open.
bool rename_with_retries(const fs::path& source, const fs::path& target) {
  constexpr DWORD flags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
  constexpr DWORD interval_milliseconds = 10;
  constexpr int max_retry_count = 300;
  for (int retry = 0; !MoveFileExW(source.c_str(), target.c_str(), flags); ++retry) {
    const DWORD error = GetLastError();
    const bool is_in_use = error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION;
    if (!is_in_use || retry == max_retry_count) return false;
    Sleep(interval_milliseconds);
  }
  return true;
}

}  // namespace

InputFile::InputFile(fs::path path)
    : path_(std::move(path)), file_(open_regular_file(path_, GENERIC_READ, read_error)) {
  LARGE_INTEGER size{};
  if (!file_ || !GetFileSizeEx(get_handle(file_), &size)) throw_last_error(read_error, path_);
  size_ = static_cast<std::uint64_t>(size.QuadPart);
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)), target_(path_) {
  if (has_attribute(path_, FILE_ATTRIBUTE_READONLY) &&
      !has_attribute(path_, FILE_ATTRIBUTE_DIRECTORY))
    throw_file_error(write_error, path_, EACCES);
  std::vector<std::byte> permissions;
  if (const File existing = open_regular_file(path_, GENERIC_WRITE, write_error)) {
    target_ = follow_links(path_, existing);
    permissions = read_permissions(target_);
  } else if (GetLastError() != ERROR_FILE_NOT_FOUND) {
    throw_last_error(write_error, path_);
  }
  temporary_path_ = generate_temporary_path();
  SECURITY_ATTRIBUTES security{sizeof security, permissions.empty() ? nullptr : permissions.data(),
                               FALSE};
  file_ = open_file(temporary_path_, GENERIC_WRITE, CREATE_NEW, &security);
  if (!file_) throw_last_error(write_error, path_);
}

void AtomicFile::commit() {
  if (!file_) file_ = open_file(temporary_path_, GENERIC_WRITE, OPEN_EXISTING);
  if (!file_) throw_last_error(write_error, path_);
  if (std::fflush(file_.get()) != 0) throw_file_error(write_error, path_);
  if (!FlushFileBuffers(get_handle(file_)) || !rename_with_retries(temporary_path_, target_))
    throw_last_error(write_error, path_);
  file_.reset();
  temporary_path_.clear();
}

}  // namespace somite::detail
