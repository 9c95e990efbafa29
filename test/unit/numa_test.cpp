#include "bench/numa.hpp"

#include "support.hpp"

using namespace feedbench;

TEST_CASE("NUMA nodes get ranks in proportion to the CPUs that the job has on them") {
  const NumaChoices lopsided{.machine = "a", .nodes = {{.number = 0, .cpus = 2}, {.number = 3, .cpus = 6}}};
  CHECK(deal_numa_nodes(std::vector(4, lopsided)) == std::vector<uint64_t>{3, 3, 0, 3});
}

TEST_CASE("each machine deals its NUMA nodes by itself") {
  const std::vector<NumaNode> nodes{{.number = 0, .cpus = 8}, {.number = 1, .cpus = 8}};
  const NumaChoices on_a{.machine = "a", .nodes = nodes};
  const NumaChoices on_b{.machine = "b", .nodes = nodes};
  CHECK(deal_numa_nodes({on_a, on_b, on_a, on_b}) == std::vector<uint64_t>{0, 0, 1, 1});
}
