#pragma once

// Memory that the ranks of one host share.
//
// MPI's own shared windows are not used, since they rest on its idea of which ranks share a host, and that
// can differ between the ranks: Open MPI 4.1 with PMIX_MCA_gds=hash then waits forever. A System V segment
// can be marked for removal as soon as it is made, so a job that is killed leaves nothing behind.

#include <cstddef>
#include <cstdint>

namespace feedbench {

/// One process's mapping of a segment. It is unmapped when the object is destroyed.
class SharedMemory {
 public:
  /// What another process needs to find the segment. It is plain data, and can travel in a message.
  struct Address {
    int id = -1;
    uint64_t token = 0;  ///< Tells the segment from one that has the same id in another container.

    void serialize(auto& archive) { archive(id, token); }
  };

  SharedMemory() = default;
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  /// Makes and maps a segment of `size` zero bytes. After a failure, nobody can attach to the address.
  Address create(size_t size);
  /// Maps the segment, unless it is out of this process's reach. Its maker must still have it mapped.
  void attach(const Address& address);
  /// The segment's first byte, aligned for any type. Null if there is no mapping.
  [[nodiscard]] char* data() const;

 private:
  struct Header;
  Header* header_ = nullptr;
};

}  // namespace feedbench
