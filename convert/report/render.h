#pragma once

#include <string>

#include "protos/report.pb.h"

namespace stepscope {

struct TextStyle {
  bool color = false;
  bool unicode = true;
  int width = 100;
};

// The page for a terminal. Text from the recording cannot steer it.
std::string RenderText(const Report& report, TextStyle style = {});

std::string RenderJson(const Report& report);

}  // namespace stepscope
