#pragma once

#include "config/keys.hpp"

namespace feedbench {

/// The key that --no-drop-caches stands for.
constexpr const char* kKeepCachesKey = "run.keep_caches";

/// The key of every job that switches off the clearing of the clients' page caches.
struct CacheSettings {
  bool keeps_caches = false;  ///< It overrules `JobOptions::clear_caches`, and what a kind does by itself.

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
};

}  // namespace feedbench
