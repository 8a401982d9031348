#pragma once

#include "absl/strings/string_view.h"
#include "convert/report/render.h"

namespace stepscope {

// Colour and the terminal's width on a terminal; plain in a pipe, or when NO_COLOR is set.
TextStyle StyleFor(int fd);

// Prints "stepscope: <message>" on standard error.
void Say(absl::string_view message);

}  // namespace stepscope
