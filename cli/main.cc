#include <CLI/CLI.hpp>
#include <exception>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/version.h"
#include "cli/export_command.h"
#include "cli/report_command.h"
#include "cli/run_command.h"
#include "cli/terminal.h"
#include "profiler/launcher/signal_witness.h"

namespace stepscope {
namespace {

constexpr char kDefaultRecording[] = "stepscope-runs";
constexpr int kUsageError = 2;

std::string NotEmpty(const std::string& path) { return path.empty() ? "it is empty" : ""; }

void AddRunChoice(CLI::App& command, std::string& run) {
  command.add_option("--run", run, "Which of a recording's runs (default: the newest)")
      ->type_name("NAME");
}

CLI::App* AddRun(CLI::App& app, RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Run a job, record it, and print where its steps went");
  run->footer("Example: stepscope run -- python train.py --epochs 3");
  run->positionals_at_end();
  options.output = kDefaultRecording;
  run->add_option("-o,--output", options.output, "The recording to add this run to")
      ->type_name("DIR")
      ->capture_default_str()
      ->check(NotEmpty);
  static const std::map<std::string, DetailMode> modes = {
      {"auto", DetailMode::kAuto}, {"all", DetailMode::kAll}, {"off", DetailMode::kOff}};
  run->add_option_function<std::string>(
         "--detail", [&](const std::string& mode) { options.collector.detail = modes.at(mode); },
         "When to record ops: in short windows (auto), always, or never")
      ->type_name("auto|all|off")
      ->check(CLI::IsMember(modes).description(""));
  run->add_option("--stop-after", options.collector.stop_after_steps,
                  "Interrupt the job after this many steps")
      ->type_name("STEPS")
      ->check(CLI::Range(int64_t{1}, int64_t{1'000'000'000'000}).description(""));
  const auto add_globs = [&](const char* name, std::vector<std::string>& globs, const char* help) {
    run->add_option(name, globs, help)->type_name("GLOB")->allow_extra_args(false)->check(NotEmpty);
  };
  add_globs("--exclude", options.exclude, "Sum these files apart from the data; may be repeated");
  add_globs("--include", options.include, "Count these as data, even if excluded or the system's");
  run->add_option("COMMAND", options.command, "The job, after --")->type_name("");
  return run;
}

void AddReport(CLI::App& app, ReportOptions& options) {
  CLI::App* report = app.add_subcommand("report", "Print the report of a recorded run or a trace");
  options.paths = {kDefaultRecording};
  report
      ->add_option("PATH", options.paths,
                   "Recordings, traces or folders of them (default: stepscope-runs)")
      ->type_name("");
  AddRunChoice(*report, options.run);
  report->add_flag("--json", options.json, "Print all of it as JSON");
}

CLI::App* AddExport(CLI::App& app, ExportOptions& options) {
  CLI::App* command =
      app.add_subcommand("export", "Write a recorded run or a trace in another format");
  command->footer("Example: stepscope export trace.json.gz --format xplane -o logs");
  command->add_option("PATH", options.paths, "Recordings, traces or folders of them")
      ->type_name("")
      ->required();
  command
      ->add_option("--format", options.format,
                   "xplane: for XProf and TensorBoard; csv: steps, files and kernels")
      ->type_name("xplane|csv")
      ->check(CLI::IsMember({"xplane", "csv"}).description(""))
      ->required();
  command
      ->add_option("-o,--output", options.output, "A folder, or one file that ends in .xplane.pb")
      ->type_name("OUT")
      ->check(NotEmpty)
      ->required();
  AddRunChoice(*command, options.run);
  return command;
}

int Main(std::span<char*> arguments) {
  CLI::App app("Says where every training step went, what is to blame, and what a fix would gain.",
               "stepscope");
  app.set_version_flag("--version", std::string("stepscope ") + kVersion);
  app.require_subcommand(0, 1);
  RunOptions run_options;
  ReportOptions report_options;
  const CLI::App* run = AddRun(app, run_options);
  AddReport(app, report_options);
  ExportOptions export_options;
  const CLI::App* export_command = AddExport(app, export_options);

  // The job's words must reach it untouched, so the parser never sees them. They start after --.
  auto job = arguments.end();
  if (arguments.size() > 1 && std::string_view(arguments[1]) == "run") {
    job = std::ranges::find(arguments, std::string_view("--"));
  }
  try {
    app.parse(static_cast<int>(job - arguments.begin()), arguments.data());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    Say(std::string(error.what()) + "; see --help");
    return kUsageError;
  }
  if (app.get_subcommands().empty()) {
    Say("say what to do, as in: stepscope run -- python train.py; see --help");
    return kUsageError;
  }
  if (export_command->parsed()) return ExportCommand(export_options);
  if (!run->parsed()) return ReportCommand(report_options);
  // Without a -- of ours, one among the job's words is its own.
  if (job != arguments.end() && run_options.command.empty()) ++job;
  run_options.command.insert(run_options.command.end(), job, arguments.end());
  if (run_options.command.empty()) {
    Say("run needs a command, as in: stepscope run -- python train.py");
    return kUsageError;
  }
  return RunCommand(run_options);
}

}  // namespace
}  // namespace stepscope

int main(int argc, char** argv) {
  using stepscope::SignalWitness;
  if (argc == 1 && std::string_view(argv[0]) == SignalWitness::kProgramName) SignalWitness::Main();
  try {
    return stepscope::Main({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    stepscope::Say(error.what());
    return EXIT_FAILURE;
  }
}
