#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/bytes.hpp"

namespace feedbench {

enum class Wrapping : uint8_t { kNone, kZlib, kGzip };

/// The first byte of a gzip stream.
constexpr char kGzipMark = '\x1f';

/// "zlib 1.2.13"
std::string deflater_version();

/// Inflates a stream through a small buffer, and checks the wrapping's checksum.
class Inflater {
 public:
  explicit Inflater(Wrapping wrapping);
  ~Inflater();

  /// Passes on what `packed` inflates to. False when the stream is not sound. A gzip stream may have several
  /// members, one after another.
  [[nodiscard]] bool add(Bytes packed, const std::function<void(Bytes)>& plain);
  [[nodiscard]] bool finished() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// zlib, whose output is the same on every CPU.
class Deflater {
 public:
  /// `runs_only` is fast, and enough for noise with padding.
  Deflater(Wrapping wrapping, uint64_t level, bool runs_only = false);
  ~Deflater();

  std::string add(Bytes plain, bool last);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace feedbench
