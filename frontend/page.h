#pragma once

#include <string_view>

namespace stepscope {

// The web page, with its code and styles inside it.
std::string_view PageHtml();

}  // namespace stepscope
