#pragma once

#include <dlfcn.h>

namespace stepscope {

// Sets `function` to a symbol of a library that was loaded at run time. Returns whether it exists.
template <typename Function>
bool FindSymbol(void* library, const char* symbol, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, symbol));
  return function != nullptr;
}

}  // namespace stepscope
