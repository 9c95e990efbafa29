#pragma once

// How the library stands in front of the C library's functions.

#include <dlfcn.h>

#include <atomic>
#include <cerrno>

namespace feedbench::preload {

/// The function of that name which the job would have called without this library.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  /// The first call looks the function up, since other libraries call it before this one is initialized.
  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    if (!is_known()) look_up();
    return function_.load(std::memory_order_relaxed)(arguments...);
  }

  [[nodiscard]] bool is_known() const { return function_.load(std::memory_order_relaxed) != nullptr; }
  /// Whether the C library has such a function.
  bool exists() {
    if (!is_known()) look_up();
    return is_known();
  }
  /// It may allocate memory.
  void look_up() { function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_)); }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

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

/// Begins the definition of a function that the job calls in place of `name`, and whose body calls
/// `next_NAME`. It has that name only for the linker, since the system's headers declare these functions in
/// ways that differ between versions, or make them inline.
#define FEEDBENCH_WRAP(Result, name, ...)                                                   \
  static constinit ::feedbench::preload::Next<Result(__VA_ARGS__)> next_##name(#name);      \
  extern "C" [[gnu::visibility("default")]] Result wrap_##name(__VA_ARGS__) __asm__(#name); \
  Result wrap_##name(__VA_ARGS__)
