#pragma once

// How the library stands in front of the C library's functions.

#include <dlfcn.h>

#include <atomic>
#include <cerrno>

namespace feedbench::preload {

/// The function of that name which the job would have called without this library.
class NextFunction {
 public:
  explicit constexpr NextFunction(const char* name) : name_(name) {}

  [[nodiscard]] bool is_looked_up() const { return is_looked_up_.load(std::memory_order_acquire); }
  /// Null where the C library has no such function. The first call may allocate memory, takes the loader's
  /// lock and resets dlerror, so the library makes it for all as it starts. Only other libraries' starts come
  /// earlier.
  void* address() {
    if (is_looked_up()) return address_.load(std::memory_order_relaxed);
    address_ = dlsym(RTLD_NEXT, name_);
    is_looked_up_ = true;
    return address_;
  }

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};
  std::atomic<bool> is_looked_up_{false};
};

template <class Function>
class Next : public NextFunction {
 public:
  using NextFunction::NextFunction;

  bool exists() { return address() != nullptr; }
  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    return reinterpret_cast<Function*>(address())(arguments...);
  }
};

/// Looks up each function that FEEDBENCH_NEXT has declared.
void look_up_next_functions();

/// Restores `errno` as it goes, so that the job sees its own call's.
class KeptErrno {
 public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno&) = delete;
  KeptErrno& operator=(const KeptErrno&) = delete;
  ~KeptErrno() { errno = kept_; }

 private:
  int kept_ = errno;
};

}  // namespace feedbench::preload

/// Declares `next_NAME`, and lists it in a section that the linker makes an array of.
#define FEEDBENCH_NEXT(Function, name)                                                                    \
  static constinit ::feedbench::preload::Next<Function> next_##name(#name);                               \
  [[gnu::used,                                                                                            \
    gnu::section("feedbench_next")]] static constinit ::feedbench::preload::NextFunction* listed_##name = \
      &next_##name

/// Begins the definition of a function that the job calls in place of `name`, and whose body calls
/// `next_NAME`. It has that name only for the linker, since the system's headers declare these functions in
/// ways that differ between versions, or make them inline.
#define FEEDBENCH_WRAP(Result, name, ...)                                                   \
  FEEDBENCH_NEXT(Result(__VA_ARGS__), name);                                                \
  extern "C" [[gnu::visibility("default")]] Result wrap_##name(__VA_ARGS__) __asm__(#name); \
  Result wrap_##name(__VA_ARGS__)
