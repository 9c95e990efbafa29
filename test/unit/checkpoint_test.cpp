#include <array>
#include <cmath>

#include <fmt/format.h>

#include "checkpoint/layout.hpp"
#include "job_support.hpp"

using namespace feedbench;

namespace {

CheckpointLayout layout_of(const std::string& model, uint64_t ranks, const std::string& overrides = "") {
  return {CheckpointSettings::of(job_of(model, overrides).values), ranks};
}

/// A small Llama in PyTorch's layout. `sizes` are the layers, the vocabulary, the hidden size, the
/// feed-forward size, the heads, and the key and value heads.
CheckpointLayout small_llama(uint64_t ranks, const std::array<int, 6>& sizes,
                             const std::string& overrides = "") {
  const std::string model = fmt::format(
      "checkpoint.layout=dcp model.model_datatype=fp32 model.num_layers={} model.transformer.vocab_size={} "
      "model.transformer.hidden_size={} model.transformer.ffn_hidden_size={} "
      "model.transformer.num_attention_heads={} "
      "model.transformer.num_kv_heads={} ",
      sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]);
  return layout_of("llama3-8b", ranks, model + overrides);
}

}  // namespace

TEST_CASE("each llama's checkpoint has the published size") {
  const auto bytes = [](const std::string& model, uint64_t ranks) {
    return total_bytes(layout_of(model, ranks).all_files());
  };
  CHECK(bytes("llama3-8b", 8) == 112425623552);
  CHECK(bytes("llama3-70b", 64) == 978406572032);
  CHECK(bytes("llama3-405b", 512) == 5682508791808);
  CHECK(bytes("llama3-1t", 1024) == 16564174094592);
}

TEST_CASE("no two ranks write the same file, at any ZeRO stage") {
  // Two copies of a model that takes 2 × 3 ranks.
  constexpr uint64_t kRanks = 12;
  const std::string parallelism = "model.parallelism.tensor=2 model.parallelism.pipeline=3";
  for (const int zero_stage : {0, 1, 2, 3}) {
    const std::string overrides = parallelism + " model.parallelism.zero_stage=" + std::to_string(zero_stage);
    const CheckpointLayout layout = layout_of("llama3-8b", kRanks, overrides);
    size_t files = 0;
    for (uint64_t rank = 0; rank < kRanks; ++rank) files += layout.files_of(rank).size();
    CHECK(files == layout.all_files().size());
    // The second copy has nothing to write under stage 0, and only then.
    CHECK(layout.files_of(kRanks - 1).empty() == (zero_stage == 0));
  }
}

TEST_CASE("each type of number has its size in a checkpoint, in any letter case") {
  const auto bytes = [](const std::string& type) {
    return layout_of("llama3-8b", 8, "model.model_datatype=" + type + " model.optimizer_datatype=" + type)
        .bytes();
  };
  const uint64_t numbers = bytes("int8");
  CHECK(bytes("uint8") == numbers);
  CHECK(bytes("fp16") == 2 * numbers);
  CHECK(bytes("BF16") == 2 * numbers);
  CHECK(bytes("fp32") == 4 * numbers);
  CHECK(bytes("fp64") == 8 * numbers);
}

TEST_CASE("the layout dcp has the files that PyTorch 2.10 has saved of the same models") {
  const auto check_alike = [](const CheckpointLayout& layout, const CheckpointFiles& of_pytorch) {
    const CheckpointFiles files = layout.all_files();
    REQUIRE(files.size() == of_pytorch.size());
    for (const auto& [name, size] : of_pytorch) {
      INFO(name);
      CHECK(std::abs((static_cast<double>(files.at(name)) / static_cast<double>(size)) - 1) < 0.002);
    }
    CHECK(layout.bytes() == total_bytes(files));
  };
  check_alike(small_llama(2, {4, 4096, 256, 704, 8, 2}),
              {{".metadata", 75713}, {"__0_0.distcp", 29689533}, {"__1_0.distcp", 29767512}});
  check_alike(small_llama(3, {4, 4096, 256, 704, 8, 2}), {{".metadata", 96798},
                                                          {"__0_0.distcp", 19921533},
                                                          {"__1_0.distcp", 19958117},
                                                          {"__2_0.distcp", 19760176}});
  check_alike(small_llama(2, {8, 1000, 64, 128, 4, 4}),
              {{".metadata", 142245}, {"__0_0.distcp", 3095433}, {"__1_0.distcp", 3231464}});
}

TEST_CASE(
    "any number of ranks reads every byte of a distributed checkpoint, and one of them reads it first") {
  const uint64_t saved_copies = GENERATE(1, 2, 3);
  const uint64_t copies = GENERATE(1, 3, 5, 70);
  const auto [ranks_per_copy, parallelism] = GENERATE(table<uint64_t, std::string>(
      {{1, "model.parallelism.zero_stage=0"},
       {1, "model.parallelism.zero_stage=1"},
       {4, "model.parallelism.zero_stage=3 model.parallelism.tensor=2 model.parallelism.pipeline=2"}}));
  const std::array sizes{2, 101, 32, 48, 4, 2};
  const CheckpointLayout saved = small_llama(saved_copies * ranks_per_copy, sizes, parallelism);
  const CheckpointLayout loading = small_llama(copies * ranks_per_copy, sizes, parallelism);

  const CheckpointFiles files = saved.all_files();
  std::map<std::string, uint64_t> read_first;
  bool are_ranges_inside = true;
  for (uint64_t rank = 0; rank < loading.ranks(); ++rank) {
    for (const FileReads& reads : loading.reads_of(rank, saved)) {
      are_ranges_inside &= reads.size == files.at(reads.file);
      for (const ByteRange& range : reads.ranges) {
        are_ranges_inside &= range.length > 0 && range.offset + range.length <= reads.size;
        read_first[reads.file] += range.length;
      }
      read_first[reads.file] -= reads.shared_bytes;
    }
  }
  CHECK(are_ranges_inside);
  CHECK(read_first == files);
}

TEST_CASE("three ranks read what PyTorch's three read of a checkpoint that two have saved") {
  const std::array sizes{4, 4096, 256, 704, 8, 2};
  const auto mib_read_by = [&](uint64_t rank) {
    uint64_t bytes = 0;
    for (const FileReads& reads : small_llama(3, sizes).reads_of(rank, small_llama(2, sizes))) {
      for (const ByteRange& range : reads.ranges) bytes += range.length;
    }
    return bytes / kMiB;
  };
  // The middle rank has rows in both halves of each tensor, and reads both whole.
  CHECK(std::vector{mib_read_by(0), mib_read_by(1), mib_read_by(2)} == std::vector<uint64_t>{28, 56, 28});
}

TEST_CASE("the whole jobs save 12 bytes for each of their models' published parameters") {
  const auto billions = [](const std::string& model, uint64_t ranks) {
    return std::round(static_cast<double>(layout_of(model, ranks).bytes()) / 12 / 1e8) / 10;
  };
  CHECK(billions("llama3-8b-job", 8) == 8.0);
  CHECK(billions("llama3-70b-job", 256) == 70.6);
  CHECK(billions("llama3-405b-job", 512) == 405.9);
}
