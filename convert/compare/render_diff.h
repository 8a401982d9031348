#pragma once

#include <string>

#include "convert/report/render.h"
#include "protos/diff.pb.h"

namespace stepscope {

std::string RenderText(const Diff& diff, TextStyle style = {});

}  // namespace stepscope
