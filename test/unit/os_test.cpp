#include <csignal>

#include "base/files.hpp"
#include "bench/caching.hpp"
#include "os/process.hpp"
#include "os/usage.hpp"
#include "support.hpp"

using namespace feedbench;

TEST_CASE("a child gets its variables, and gives back its two streams and its status") {
  const Command command{.words = {"sh", "-c", "echo $WORD; echo other >&2; exit 7"},
                        .variables = {{"WORD", "one"}}};
  const Completed done = run_command(command, std::nullopt);
  CHECK(done.status == 7);
  CHECK(done.output == "one\n");
  CHECK(done.errors == "other\n");
}

TEST_CASE("a child that a signal ends has the status that a shell would give") {
  const Completed done = run_command({.words = {"sh", "-c", "kill -KILL $$"}}, std::nullopt);
  CHECK(done.status == kExitSignal + SIGKILL);
}

TEST_CASE("a host's counters count each byte once, and are unknown where one is missing") {
  const TemporaryFolder root;
  const auto put = [&](const std::string& path, const std::string& text) {
    make_folders(parent_path(root.path + path));
    publish_file(root.path + path, text + "\n");
  };
  const auto usage = [&] { return host_usage({{.device = "8:0"}}, root.path); };
  put("/proc/net/dev", "lo: 7 0\neth0: 1000 0\nib0: 400 0");
  put("/sys/class/net/ib0/type", "32");
  put("/sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data", "100");
  CHECK(usage().network_bytes == 1400);
  CHECK(usage().loopback_bytes == 7);

  put("/sys/class/infiniband/efa_0/ports/1/state", "ACTIVE");
  CHECK(!usage().network_bytes);
  put("/sys/class/infiniband/efa_0/ports/1/hw_counters/rx_bytes", "50");
  CHECK(usage().network_bytes == 1450);

  put("/sys/dev/block/8:0/stat", "0 0 0 0");
  CHECK(!usage().block_bytes);
  put("/sys/dev/block/8:0/stat", "1 0 8 0");
  CHECK(usage().block_bytes == 4096);

  const std::vector<Mount> mounts{{.device = "8:0"}, {.device = "8:16"}, {.device = "8:0"}};
  put("/sys/dev/block/8:16/stat", "0 0 0 0");
  CHECK(!host_usage(mounts, root.path).block_bytes);
  put("/sys/dev/block/8:16/stat", "1 0 2 0");
  CHECK(host_usage(mounts, root.path).block_bytes == 4096 + 1024);
}

TEST_CASE("a disk that keeps no statistics leaves the bytes from disks unknown") {
  const TemporaryFolder root;
  const auto put = [&](const std::string& path, const std::string& text) {
    make_folders(parent_path(root.path + path));
    publish_file(root.path + path, text + "\n");
  };
  const auto add_disk = [&](const std::string& name, const std::string& sectors_read) {
    put("/sys/block/" + name + "/device/model", "any");
    put("/sys/block/" + name + "/stat", "1 0 " + sectors_read + " 0");
  };
  // ZFS names no one device, so all disks count.
  const auto of_all_disks = [&] { return host_usage({{.device = "0:50"}}, root.path).block_bytes; };
  add_disk("sda", "8");
  add_disk("sr0", "0");
  put("/sys/block/sr0/removable", "1");
  CHECK(of_all_disks() == 4096);
  add_disk("nvme0n1", "0");
  CHECK(!of_all_disks());
  add_disk("nvme0n1", "16");
  add_disk("nvme0c0n1", "16");
  put("/sys/block/nvme0c0n1/hidden", "1");
  CHECK(of_all_disks() == 4096 + 8192);
  put("/sys/block/sda/queue/iostats", "0");
  CHECK(!of_all_disks());

  // A logical volume counts whatever its switch says.
  put("/sys/dev/block/253:0/stat", "1 0 8 0");
  put("/sys/dev/block/253:0/queue/iostats", "0");
  CHECK(host_usage({{.device = "253:0"}}, root.path).block_bytes == 4096);

  const HostUse without_disks{.bytes_read = 1000, .usage = {.network_bytes = 10}};
  const Run run{.traits = {.mounted = true}};
  CHECK(served_from_cache(run, {.type = "nfs4"}, without_disks) == true);
  CHECK(!served_from_cache(run, {.type = "gpfs"}, without_disks).has_value());
  CHECK(!served_from_cache(run, {.type = "zfs"}, without_disks).has_value());
}

TEST_CASE("reads count as cached only where the counters would have seen them arrive") {
  const auto cached = [](const std::string& type, uint64_t network, uint64_t loopback, bool direct) {
    const HostUse use{.bytes_read = 1000,
                      .usage = {.network_bytes = network, .block_bytes = 0, .loopback_bytes = loopback}};
    return served_from_cache({.traits = {.mounted = true}, .direct = direct}, {.type = type}, use);
  };
  CHECK(cached("nfs4", 10, 0, false) == true);
  CHECK(cached("nfs4", 950, 0, false) == false);
  CHECK(!cached("nfs4", 10, 0, true).has_value());
  CHECK(!cached("nfs4", 10, 1000, false).has_value());
  CHECK(!cached("wekafs", 10, 0, false).has_value());
  CHECK(!cached("fuse.rclone", 10, 0, false).has_value());
  CHECK(!cached("fuse.rclone", 950, 0, false).has_value());
}

TEST_CASE("a path belongs to the deepest and latest mount above it, by names alone") {
  const std::string table = R"(20 1 254:0 / / rw,relatime shared:1 - ext4 /dev/root rw,discard
21 20 0:30 / /no\040such rw - autofs auto.map rw,fd=5
22 21 0:31 / /no\040such ro,noatime shared:2 master:3 - nfs4 server:/a\040b rw,vers=4.2,tag=c\040d
23 20 259:300 / /unnamed rw - tmpfs  rw,size=4k
)";
  const Mount nfs = find_in_mount_table(table, "/no such/data");
  CHECK(nfs.point == "/no such");
  CHECK(nfs.type == "nfs4");
  CHECK(nfs.source == "server:/a b");
  CHECK(nfs.options == R"(ro,noatime,rw,vers=4.2,tag=c\040d)");
  CHECK(nfs.device == "0:31");
  CHECK(find_in_mount_table(table, "/no such thing").source == "/dev/root");

  const Mount unnamed = find_in_mount_table(table, "/unnamed");
  CHECK(unnamed.type == "tmpfs");
  CHECK(unnamed.source.empty());
  CHECK(unnamed.device == "259:300");
  CHECK(find_in_mount_table("", "/").point.empty());
}

TEST_CASE("a child gets all of its input, or as much as it reads") {
  const auto output_for = [](const Strings& words) {
    Process child({.words = words});
    child.send(std::string(kMiB, 'x'));
    while (!child.status()) child.pump(std::chrono::milliseconds(50));
    return child.output;
  };
  // As in the programs, which must outlive a child that closes its input.
  const auto earlier_handler = std::signal(SIGPIPE, SIG_IGN);
  CHECK(output_for({"cat"}).size() == kMiB);
  CHECK(output_for({"head", "-c", "3"}) == "xxx");
  std::signal(SIGPIPE, earlier_handler);
}

TEST_CASE("a program that does not exist is an error, and not an exit status") {
  CHECK(code_of([] { run_command({.words = {"/no/such/program"}}, std::nullopt); }) == ErrorCode::kNotFound);
}
