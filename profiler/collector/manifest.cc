#include "profiler/collector/manifest.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/version.h"

namespace stepscope {
namespace {

// The processors that we may run on, or fewer if a container has a quota.
int UsableCores() {
  auto cores = static_cast<int>(CoreCount());
  const std::pair<std::string, std::string> limit =
      absl::StrSplit(ReadFile("/sys/fs/cgroup/cpu.max").value_or(""), ' ');
  if (double quota = 0, period = 0; absl::SimpleAtod(limit.first, &quota) &&
                                    absl::SimpleAtod(limit.second, &period) && period > 0) {
    cores = std::min(cores, static_cast<int>(std::ceil(quota / period)));
  }
  return cores;
}

}  // namespace

double UnixSecondsNow() { return absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()); }

proto::Manifest NewManifest(std::span<const std::string> command) {
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, sizeof host - 1);
  proto::Manifest manifest;
  manifest.set_format_version(kRecordingVersion);
  manifest.set_stepscope_version(kVersion);
  for (const std::string& word : command) manifest.add_command(ValidUtf8(word));
  manifest.set_host(ValidUtf8(host));
  manifest.set_cores(UsableCores());
  manifest.set_started_unix_s(UnixSecondsNow());
  return manifest;
}

}  // namespace stepscope
