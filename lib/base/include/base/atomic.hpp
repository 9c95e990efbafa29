#pragma once

#include <atomic>

namespace feedbench {

/// Raises `target` to at least `value`.
template <class T>
void raise_to(std::atomic<T>& target, T value) {
  for (T seen = target.load(); seen < value && !target.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace feedbench
