// The commands and their options, as the parser and --help know them.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/attach_command.h"
#include "cli/capture_command.h"
#include "cli/diff_command.h"
#include "cli/doctor_command.h"
#include "cli/export_command.h"
#include "cli/report_command.h"
#include "cli/run_command.h"
#include "cli/top_command.h"
#include "cli/view_command.h"

namespace stepscope {

CLI::App* AddRun(CLI::App& app, RunOptions& options);
CLI::App* AddReport(CLI::App& app, ReportOptions& options);
CLI::App* AddView(CLI::App& app, ViewOptions& options);
CLI::App* AddExport(CLI::App& app, ExportOptions& options);
CLI::App* AddDiff(CLI::App& app, DiffOptions& options);
CLI::App* AddAttach(CLI::App& app, AttachOptions& options);
CLI::App* AddCapture(CLI::App& app, CaptureOptions& options);
CLI::App* AddTop(CLI::App& app, TopOptions& options);
CLI::App* AddDoctor(CLI::App& app, DoctorOptions& options);
CLI::App* AddCompletion(CLI::App& app, std::string& shell);

}  // namespace stepscope
