#include "storage/simulated.hpp"

#include <thread>

#include "storage_support.hpp"

using namespace feedbench;

TEST_CASE("simulated storages see each other's writes only if they share their files") {
  const auto shared = std::make_shared<SimulatedFiles>();
  {
    std::vector<std::jthread> ranks;
    ranks.reserve(4);
    for (int rank = 0; rank < 4; ++rank) {
      ranks.emplace_back([shared, rank] {
        const auto storage = simulated_storage({.written = shared});
        for (int i = rank; i < 200; i += 4)
          write_payload(*storage, "/f/" + std::to_string(i), std::to_string(i), 10);
      });
    }
  }
  const auto reader = simulated_storage({.written = shared});
  for (int i = 0; i < 200; ++i)
    REQUIRE((read_small_file(*reader, "/f/" + std::to_string(i)) == payload_bytes(std::to_string(i), 10)));
  CHECK(!simulated_storage({})->size("/f/0"));
}

TEST_CASE("simulated storage cannot read back bytes that have no recipe") {
  const auto storage = simulated_storage({});
  const Recipe recipe = GENERATE(Recipe(), payload_recipe("p", 3));
  const auto output = storage->create("f", {.size = 3, .recipe = recipe});
  output->append("12345");
  output->commit();
  CHECK(storage->size("f") == 5U);
  CHECK(code_of([&] { read_small_file(*storage, "f"); }) == ErrorCode::kUnsupported);
}

TEST_CASE("files that exist from the start can be replaced, renamed and removed") {
  const auto files = [](const std::string& path) -> std::optional<FileImage> {
    if (!path.starts_with("initial")) return std::nullopt;
    return payload_recipe(path, 20)();
  };
  const auto storage = simulated_storage({.files = files});
  storage->publish("initial-1", "new");
  CHECK(read_small_file(*storage, "initial-1") == "new");
  storage->remove("initial-1");
  CHECK(!storage->size("initial-1"));
  storage->rename("initial-2", "moved");
  CHECK(!storage->size("initial-2"));
  CHECK((read_small_file(*storage, "moved") == payload_bytes("initial-2", 20)));
  storage->publish("initial-2", "back");
  CHECK(read_small_file(*storage, "initial-2") == "back");
  CHECK(storage->size("initial-3") == 20U);
}
