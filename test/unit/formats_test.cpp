#include "base/random.hpp"
#include "formats/format.hpp"
#include "storage/simulated.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

const Format& format_named(std::string_view name) {
  static const Formats formats = builtin_formats();
  return find_format(formats, name);
}

std::string bytes_of(const FileImage& image) {
  std::string bytes(image.size, 0);
  image.fill(0, bytes);
  return bytes;
}

void read_all(const std::string& format, const FileImage& image, const ReadRequest& request) {
  const auto storage = simulated_storage({.files = [&](const std::string&) { return image; }});
  const auto input = storage->open(request.path, Access::kWhole);
  const auto reader = format_named(format).read(*input, request);
  for (uint64_t done = 0; done != request.count;) done = reader->advance();
}

void read_all(const std::string& format, const std::string& bytes, const ReadRequest& request) {
  read_all(format,
           FileImage{bytes.size(), [&](uint64_t at, Buffer out) { bytes.copy(out.data(), out.size(), at); }},
           request);
}

}  // namespace

TEST_CASE("a file's bytes are the same from any offset, in every format and compression") {
  Random random(5);
  for (const Format& format : builtin_formats()) {
    if (format.source == Format::Source::kNone) continue;
    Strings compressions = format.compressions;
    compressions.emplace_back("none");
    for (const auto& compression : compressions) {
      const FileContent content{211, 197, format.one_sample_a_file ? 1U : 5U, 200, {compression, 1}, "p"};
      const std::string whole = bytes_of(format.encode(content));
      const FileImage image = format.encode(content);
      INFO(format.name << " " << compression);
      for (int trial = 0; trial < 40; ++trial) {
        const uint64_t offset = random() % whole.size();
        std::string part(std::min(random() % 70000, whole.size() - offset), 0);
        image.fill(offset, part);
        REQUIRE((part == whole.substr(offset, part.size())));
      }
      if (format.companions.empty())
        CHECK_NOTHROW(read_all(format.name, whole, {"f", content.samples, 0, content.samples, 4096}));
    }
  }
}

TEST_CASE("any run of records reads with any transfer size") {
  const std::string bytes = bytes_of(format_named("tfrecord").encode({9, 9, 6, 9, {}, "p"}));
  for (const uint64_t transfer : {0, 1, 7, 12, 131, 256, 1 << 20}) {
    for (uint64_t first = 0; first < 6; ++first)
      CHECK_NOTHROW(read_all("tfrecord", bytes, {"f", 6, first, 6 - first, transfer}));
  }
}

TEST_CASE("every flipped byte and every cut of a tfrecord file is noticed") {
  const std::string bytes = bytes_of(format_named("tfrecord").encode({8, 8, 3, 8, {}, "p"}));
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string flipped = bytes;
    flipped[at] ^= 1;
    check_error([&] { read_all("tfrecord", flipped, {"the-file", 3, 0, 3, 50}); }, "the-file is damaged");
    check_error([&] { read_all("tfrecord", bytes.substr(0, at), {"the-file", 3, 0, 1, 50}); }, "the-file");
  }
}

TEST_CASE(
    "every flipped array byte and every cut of an npz file is noticed, and any other flip passes or is "
    "damage") {
  for (const bool compressed : {false, true}) {
    const std::string bytes =
        bytes_of(format_named("npz").encode({30, 30, 1, 30, {compressed ? "zip" : "none"}, "p"}));
    const size_t array = bytes.find("\x93NUMPY");
    REQUIRE(array != std::string::npos);
    for (size_t at = 0; at < bytes.size(); ++at) {
      std::string flipped = bytes;
      flipped[at] ^= '\x81';
      const std::string error = error_of([&] { read_all("npz", flipped, {"the-file", 1, 0, 1}); });
      const bool in_array = at >= array && at < array + 128 + 900;
      INFO("byte " << at << ": " << error);
      REQUIRE((contains(error, "the-file is damaged") || (!in_array && error == "no error")));
      REQUIRE(contains(error_of([&] { read_all("npz", bytes.substr(0, at), {"the-file", 1, 0, 1}); }),
                       "the-file is damaged"));
    }
  }
}

TEST_CASE("without checksums a flipped payload byte passes") {
  for (const char* format : {"tfrecord", "npz"}) {
    std::string bytes = bytes_of(format_named(format).encode({64, 64, 1, 64, {}, "p"}));
    bytes[2000] ^= 1;
    CHECK_NOTHROW(read_all(format, bytes, {"f", 1, 0, 1, 4096, false}));
    CHECK_THROWS(read_all(format, bytes, {"f", 1, 0, 1, 4096, true}));
  }
}

TEST_CASE("a file with another number of samples says how many it has") {
  for (const char* format : {"tfrecord", "npz"}) {
    check_error(
        [&] { read_all(format, format_named(format).encode({8, 8, 6, 8, {}, "p"}), {"f", 4, 0, 4, 4096}); },
        "num_samples_per_file=6");
  }
}

TEST_CASE("a whole-file format reads in pieces of any size, and notices every cut") {
  for (const auto& [format, compression] : {std::pair("npz", "none"),
                                            {"npz", "zip"},
                                            {"npy", "none"},
                                            {"jpeg", "none"},
                                            {"png", "none"},
                                            {"csv", "none"},
                                            {"csv", "gzip"}}) {
    const FileContent content{20, 20, 1, 20, {compression, 4}, "p"};
    const std::string bytes = bytes_of(format_named(format).encode(content));
    INFO(format << " " << compression);
    for (const uint64_t piece : {1, 5, 64, 1 << 20})
      CHECK_NOTHROW(read_all(format, bytes, {"f", 1, 0, 1, 0, true, piece, &content.encoding}));
    for (size_t at = 0; at < bytes.size(); ++at) {
      REQUIRE(contains(error_of([&, name = format] {
                         read_all(name, bytes.substr(0, at),
                                  {"the-file", 1, 0, 1, 0, true, 100, &content.encoding});
                       }),
                       "the-file"));
    }
  }
}

TEST_CASE("a header that claims a huge size is refused, and nothing of that size is allocated") {
  const auto claiming = [](const char* format, const std::string& found, const std::string& claim) {
    std::string bytes = bytes_of(format_named(format).encode({64, 64, 1, 64, {}, "p"}));
    bytes.replace(bytes.find(found), claim.size(), claim);
    check_error([&] { read_all(format, bytes, {"f", 1, 0, 1, 4096}); }, "f is damaged");
  };
  claiming("npy", "(64, 64, 1)", "(999999999999999999, 999999999999, 1)}");
  claiming("png", std::string("\0\0\0\rIHDR", 8), "\x7f\xff\xff\xff");
  claiming("npz", "PK\1\2", "PK\1\2" + std::string(6, '\0') + std::string(2, '\0') + std::string(16, '\x7f'));
  claiming("tfrecord", "", std::string(8, '\x7f'));
  claiming("hdf5", std::string("\0\x08\0\0\0\0\0\0\0\x10", 10), std::string(16, '\x7f'));
}

TEST_CASE("an npz file past 4 GiB reads") {
  const FileImage image = format_named("npz").encode({66000, 66000, 1, 66000, {}, "p"});
  CHECK(image.size > (uint64_t{1} << 32U));
  CHECK_NOTHROW(read_all("npz", image, {"f", 1, 0, 1}));
}
