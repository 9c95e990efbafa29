#include "builtin/tables.hpp"
#include "command_line.hpp"

int main(int argc, char** argv) { return feedbench::run_feedbench(argc, argv, feedbench::builtin_tables()); }
