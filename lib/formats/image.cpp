#include "image.hpp"

#include <fmt/core.h>

#include "base/payload.hpp"

namespace feedbench {

std::string pixels_of(const FileContent& content, uint64_t longest_side) {
  if (std::max(content.rows, content.columns) > longest_side || content.sample_bytes() > kGiB) {
    throw usage_error(fmt::format("an image of {} × {} is past the limit of {} a side and 1 GiB",
                                  content.rows, content.columns, longest_side),
                      "lower the record length, or pass --param dataset.image_encoding=raw");
  }
  std::string pixels(content.sample_bytes(), 0);
  Payload(content.payload_name).fill(0, pixels);
  return pixels;
}

void ImageReader::consume(Bytes bytes, uint64_t offset) {
  if (offset < kSignatureSize) {
    keep_start(start_, bytes, kSignatureSize);
    real_ = start_.size() == kSignatureSize && is_real(start_);
    if (real_) follow(Bytes(start_).substr(0, offset));
  }
  if (real_) follow(bytes);
}

void ImageReader::finish() {
  if (size_ == 0) throw damaged(request_.path, "it is empty");
  if (request_.known_real && !real_) throw damaged(request_.path, "it does not begin as an image");
  if (real_ && !is_whole()) throw damaged(request_.path, "it is cut short: the image has no end");
  if (request_.samples_in_file != 1) throw wrong_sample_count(request_, 1);
}

}  // namespace feedbench
