#include "file_names.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"

namespace feedbench::fit {
namespace {

std::string_view base_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

uint64_t hash_of(std::string_view path) { return mix(std::hash<std::string_view>()(path)); }

bool is_system_file(std::string_view path) {
  static const Strings kStarts = split(
      "/proc/ /sys/ /etc/ /lib/ /lib64/ /usr/lib /usr/bin/ /usr/share/ /usr/local/lib/ /usr/local/cuda "
      "/memfd: "
      "/dev/shm/torch_ /dev/shm/sem. /dev/shm/nccl- /dev/shm/vader_segment. /dev/shm/sm_segment.");
  static const Strings kParts = split(
      "/site-packages/ /dist-packages/ /__pycache__/ /lib/python /python-hook.zip /ompi. /prte. /pmix /.nv/ "
      "/.triton/ /torchinductor_ .so.");
  static const Strings kEnds = split(".py .pyc .so .conf .cnf /pyvenv.cfg");
  return std::ranges::any_of(kStarts, [&](const std::string& start) { return path.starts_with(start); }) ||
         std::ranges::any_of(kEnds, [&](const std::string& end) { return path.ends_with(end); }) ||
         std::ranges::any_of(kParts, [&](const std::string& part) { return contains(path, part); });
}

std::string ending_of(std::string_view path) {
  constexpr size_t kLongestEnding = 12;
  const std::string name = lower(base_name_of(path));
  if (name.ends_with(".tar.gz")) return "tar.gz";
  if (!contains(name, ".")) return {};
  std::string ending = name.substr(name.rfind('.') + 1);
  // As in data.tfrecord-00001-of-00016.
  ending.resize(std::min(ending.find('-'), ending.size()));
  std::erase_if(ending, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  return ending.size() > kLongestEnding ? "" : ending;
}

std::string family_of(const std::string& ending) {
  static const Strings kPictureEndings = split("jpg jpeg png bmp webp gif ppm pgm tif tiff");
  return has(kPictureEndings, ending) ? std::string(kPictures) : ending;
}

bool is_log_file(std::string_view path) {
  static const Strings kLogEndings =
      split("log out err txt json jsonl csv tsv yaml yml html svg pdf wandb db");
  const std::string ending = ending_of(path);
  return has(kLogEndings, ending) || family_of(ending) == kPictures ||
         contains(base_name_of(path), "tfevents");
}

}  // namespace feedbench::fit
