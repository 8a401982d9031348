#include "cli/export_command.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "convert/recording/export.h"

namespace stepscope {

int ExportCommand(const ExportOptions& options) {
  const bool csv = options.format == "csv";
  const auto exported = (csv ? ExportCsv : ExportXPlanes)(
      std::vector<Path>(options.paths.begin(), options.paths.end()), options.run, options.output);
  if (!exported.ok()) return ExitCodeOf(exported.status());
  for (const std::string& warning : exported->warnings) Say(absl::StrCat("warning: ", warning));
  Say(absl::StrCat(
      "wrote ", CountOf(static_cast<double>(exported->files.size()), csv ? "table" : "XPlane file"),
      " to ", options.output));
  return EXIT_SUCCESS;
}

}  // namespace stepscope
