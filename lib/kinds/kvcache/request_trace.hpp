#pragma once

// Traces of requests in Mooncake's format, which has a JSON object on each line:
//
//   {"timestamp": 27482, "input_length": 1100, "output_length": 52, "hash_ids": [46, 47, 2111]}
//
// The timestamp is in milliseconds. Each id stands for a block of the prompt, and for all that is before it.

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace feedbench::kvcache {

struct TracedRequest {
  double seconds = 0;  ///< After the first request. It never falls from one request to the next.
  uint64_t tokens = 0;
  std::vector<uint64_t> ids;

  void serialize(auto& archive) { archive(seconds, tokens, ids); }
};

struct RequestTrace {
  std::vector<TracedRequest> requests;  ///< In the order of their lines. There is at least one.
  Strings warnings;                     ///< Of what is odd in the file.

  void serialize(auto& archive) { archive(requests, warnings); }
};

/// Parses the text of the file at `path`, whose ids stand for `block_tokens` each. Throws a usage error that
/// names the first line which is no request.
RequestTrace parse_request_trace(std::string_view text, const std::string& path, uint64_t block_tokens);
/// Reads and parses a file, and throws as `read_text_input` does too.
RequestTrace read_request_trace(const std::string& path, uint64_t block_tokens);

}  // namespace feedbench::kvcache
