#include "checkpoint/layout.hpp"
#include "job_support.hpp"

using namespace feedbench;

TEST_CASE("each llama's checkpoint has the published size") {
  const auto bytes = [](const std::string& model, uint64_t ranks) {
    return total_bytes(CheckpointLayout(CheckpointSettings::of(job_of(model).values), ranks).all_files());
  };
  CHECK(bytes("llama3-8b", 8) == 112425623552);
  CHECK(bytes("llama3-70b", 64) == 978406572032);
  CHECK(bytes("llama3-405b", 512) == 5682508791808);
  CHECK(bytes("llama3-1t", 1024) == 16564174094592);
}

TEST_CASE("no two ranks write the same file, at any ZeRO stage") {
  for (const char* stage : {"0", "1", "2", "3"}) {
    const std::string keys =
        "model.parallelism.tensor=2 model.parallelism.pipeline=3 model.parallelism.zero_stage=";
    const CheckpointLayout layout(CheckpointSettings::of(job_of("llama3-8b", keys + stage).values), 12);
    size_t files = 0;
    for (uint64_t rank = 0; rank < 12; ++rank) files += layout.files_of(rank).size();
    CHECK(files == layout.all_files().size());
    CHECK(layout.files_of(11).empty() == (stage[0] == '0'));
  }
}
