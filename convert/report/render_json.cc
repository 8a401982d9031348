#include <google/protobuf/util/json_util.h>

#include "convert/report/render.h"

namespace stepscope {
namespace {

std::string Json(const google::protobuf::Message& message, bool indented) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = indented;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  // It can fail only for an Any or for invalid UTF-8, and ours hold neither.
  google::protobuf::util::MessageToJsonString(message, &json, options);
  return json;
}

}  // namespace

std::string RenderJson(const google::protobuf::Message& message) { return Json(message, true); }

std::string RenderCompactJson(const google::protobuf::Message& message) {
  return Json(message, false);
}

}  // namespace stepscope
