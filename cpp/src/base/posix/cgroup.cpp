#include "base/posix/cgroup.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string>

namespace somite::detail {
namespace {

namespace fs = std::filesystem;

/// Returns the minimum positive `read_limit(group)` over the process's cgroups and their ancestors.
/// An unlimited value ("max" in version 2, -1 in version 1) and a missing file are not positive.
double find_min_limit(const fs::path& root, const std::string& controller,
                      double (*read_limit)(const fs::path& group)) {
  double min_limit = std::numeric_limits<double>::infinity();
  const auto visit_group = [&](const fs::path& group) {
    if (const double limit = read_limit(group); limit > 0) min_limit = std::min(min_limit, limit);
  };
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    // A container sees its own group as the root of the mount.
    fs::path group = root / "sys/fs/cgroup" / (is_version_2 ? "" : controller);
    visit_group(group);
    for (const auto& name : fs::path(path).relative_path()) visit_group(group /= name);
  }
  return min_limit;
}

}  // namespace

double read_cpu_quota(const fs::path& root) {
  return find_min_limit(root, "cpu", [](const fs::path& group) {
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    return period > 0 ? std::ceil(quota / period) : 0;
  });
}

double read_memory_limit(const fs::path& root) {
  return find_min_limit(root, "memory", [](const fs::path& group) {
    double bytes = 0;
    if (!(std::ifstream(group / "memory.max") >> bytes))
      std::ifstream(group / "memory.limit_in_bytes") >> bytes;
    return bytes;
  });
}

}  // namespace somite::detail
