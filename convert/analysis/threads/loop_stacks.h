// Shortens the loop's stacks to the frames that can name a part of the step.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "convert/model/code_map.h"
#include "convert/model/parts.h"
#include "convert/model/symbols.h"

namespace stepscope {

class LoopStacks {
 public:
  explicit LoopStacks(Symbols& symbols) : symbols_(symbols) {}

  // Returns the stack in the form that convert/model/parts.h describes.
  StackId Shorten(StackId stack) { return Read(stack).path; }
  bool RunsModule(StackId stack) { return Read(stack).runs_module; }

 private:
  struct Function {
    Origin origin;
    Role role;
    std::optional<PartKind> part;
    bool passes_on;        // It is a decorator, a comprehension or the like.
    bool is_module;        // It is the forward method of a module.
    bool is_backward;      // It is a library's backward method, as of an autograd function.
    bool is_call;          // It is the __call__ method of a library's own class of module.
    bool is_beside_model;  // It is of a transform or a metric.
  };
  struct Shortened {
    StackId path = kNoStack;
    bool runs_module = false;
  };

  Shortened Read(StackId stack);
  Shortened Interpret(StackId stack);
  Function FunctionOf(Frame frame);
  std::vector<Frame> WithoutCallsOfTransforms(StackId stack);

  Symbols& symbols_;
  absl::flat_hash_map<StackId, Shortened> stacks_;
  absl::flat_hash_map<std::pair<TextId, TextId>, Function> functions_;
};

}  // namespace stepscope
