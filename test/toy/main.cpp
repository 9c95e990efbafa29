// The whole of feedbench, with one more line in each of three tables.

#include "builtin/tables.hpp"
#include "command_line.hpp"
#include "toy.hpp"

int main(int argc, char** argv) {
  feedbench::Tables tables = feedbench::builtin_tables();
  tables.kinds.push_back(toy::browse_kind());
  tables.formats.push_back(toy::labelled_format());
  tables.backends.push_back(toy::shelf_backend());
  return feedbench::run_feedbench(argc, argv, std::move(tables));
}
