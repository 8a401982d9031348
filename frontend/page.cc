#include "frontend/page.h"

namespace stepscope {

std::string_view PageHtml() {
  static constexpr char kHtml[] =
#include "frontend/page.html.inc"
      ;
  return {kHtml, sizeof kHtml - 1};
}

}  // namespace stepscope
