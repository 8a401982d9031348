#pragma once

#include <dlfcn.h>

#include <atomic>

namespace stepscope {

// The definition that one of our wrappers hides. It is looked up on first use, because a wrapper
// can run before any constructor.
template <typename Signature>
class NextFunction;

template <typename Result, typename... Arguments>
class NextFunction<Result(Arguments...)> {
 public:
  // The version matters: where glibc has two, dlsym may return the obsolete one.
  constexpr explicit NextFunction(const char* name, const char* version = nullptr)
      : name_(name), version_(version) {}

  Result operator()(Arguments... arguments) { return Resolve()(arguments...); }

  auto Resolve() {
    void* address = address_.load(std::memory_order_relaxed);
    if (address == nullptr) [[unlikely]] {
      address = version_ != nullptr ? dlvsym(RTLD_NEXT, name_, version_) : dlsym(RTLD_NEXT, name_);
      address_.store(address, std::memory_order_relaxed);
    }
    return reinterpret_cast<Result (*)(Arguments...)>(address);
  }

 private:
  const char* name_;
  const char* version_;
  std::atomic<void*> address_ = nullptr;
};

}  // namespace stepscope
