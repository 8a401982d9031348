#include "cli/report_command.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "cli/terminal.h"
#include "convert/recording/load.h"

namespace stepscope {

int ReportCommand(const ReportOptions& options) {
  auto summary = Load(std::vector<Path>(options.paths.begin(), options.paths.end()), options.run);
  if (!summary.ok()) {
    Say(summary.status().message());
    return EXIT_FAILURE;
  }
  const Report report = BuildReport(*std::move(summary));
  if (WriteAll(STDOUT_FILENO,
               options.json ? RenderJson(report) : RenderText(report, StyleFor(STDOUT_FILENO)))) {
    return EXIT_SUCCESS;
  }
  Say(FileError("write", "the report", errno).message());
  return EXIT_FAILURE;
}

}  // namespace stepscope
