#include "compression.hpp"

#include <isa-l/igzip_lib.h>
#define ZLIB_CONST
#include <zlib.h>

#include <array>

namespace feedbench {

struct Inflater::State {
  inflate_state stream;
  std::array<char, 64 * kKiB> out;
  bool is_gzip = false;
};

Inflater::Inflater(Wrapping wrapping) : state_(std::make_unique<State>()) {
  isal_inflate_init(&state_->stream);
  state_->is_gzip = wrapping == Wrapping::kGzip;
  state_->stream.crc_flag = wrapping == Wrapping::kGzip   ? ISAL_GZIP
                            : wrapping == Wrapping::kZlib ? ISAL_ZLIB
                                                          : ISAL_DEFLATE;
}

Inflater::~Inflater() = default;

bool Inflater::finished() const { return state_->stream.block_state == ISAL_BLOCK_FINISH; }

bool Inflater::add(Bytes packed, const std::function<void(Bytes)>& plain) {
  inflate_state& stream = state_->stream;
  auto& out = state_->out;
  stream.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(packed.data()));
  stream.avail_in = static_cast<uint32_t>(packed.size());
  const auto another_member_follows = [&] {
    return state_->is_gzip && finished() && stream.avail_in > 0 && *stream.next_in == kGzipMark;
  };
  do {
    if (another_member_follows()) {
      isal_inflate_reset(&stream);
      stream.crc_flag = ISAL_GZIP;
    }
    stream.next_out = reinterpret_cast<uint8_t*>(out.data());
    stream.avail_out = static_cast<uint32_t>(out.size());
    if (isal_inflate(&stream) != ISAL_DECOMP_OK) return false;
    plain({out.data(), out.size() - stream.avail_out});
  } while (another_member_follows() || (!finished() && (stream.avail_in > 0 || stream.avail_out == 0)));
  return true;
}

struct Deflater::State {
  z_stream stream{};
};

Deflater::Deflater(Wrapping wrapping, uint64_t level, bool runs_only) : state_(std::make_unique<State>()) {
  const int window = wrapping == Wrapping::kGzip   ? MAX_WBITS + 16
                     : wrapping == Wrapping::kZlib ? MAX_WBITS
                                                   : -MAX_WBITS;
  if (deflateInit2(&state_->stream, static_cast<int>(level), Z_DEFLATED, window, 8,
                   runs_only ? Z_RLE : Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

Deflater::~Deflater() { deflateEnd(&state_->stream); }

std::string Deflater::add(Bytes plain, bool last) {
  z_stream& stream = state_->stream;
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  std::string packed;
  do {
    const size_t used = packed.size();
    packed.resize(used + deflateBound(&stream, stream.avail_in) + (16 * kKiB));
    stream.next_out = reinterpret_cast<Bytef*>(&packed[used]);
    stream.avail_out = static_cast<uInt>(packed.size() - used);
    deflate(&stream, last ? Z_FINISH : Z_NO_FLUSH);
    packed.resize(packed.size() - stream.avail_out);
  } while (stream.avail_out == 0);
  return packed;
}

std::string deflater_version() { return std::string("zlib ") + zlibVersion(); }

}  // namespace feedbench
