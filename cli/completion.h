#pragma once

#include <CLI/CLI.hpp>
#include <string>

namespace stepscope {

// A script for "bash", "zsh" or "fish" that completes the commands and options of `app`.
std::string CompletionScript(const CLI::App& app, const std::string& shell);

}  // namespace stepscope
