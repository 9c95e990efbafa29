#include "cluster/shared_memory.hpp"

#include <sys/shm.h>
#include <sys/stat.h>

#include "base/random.hpp"

namespace feedbench {

/// It stands before the users' bytes.
struct alignas(std::max_align_t) SharedMemory::Header {
  uint64_t token;
};

namespace {

/// Null if the segment cannot be mapped.
void* map_segment(int id) {
  void* memory = shmat(id, nullptr, 0);
  return reinterpret_cast<intptr_t>(memory) == -1 ? nullptr : memory;
}

}  // namespace

SharedMemory::~SharedMemory() {
  if (header_ != nullptr) shmdt(header_);
}

SharedMemory::Address SharedMemory::create(size_t size) {
  const Address address{.id = shmget(IPC_PRIVATE, sizeof(Header) + size, S_IRUSR | S_IWUSR),
                        .token = fresh_seed()};
  if (address.id < 0) return {};
  header_ = static_cast<Header*>(map_segment(address.id));
  // Linux removes it once the last process has unmapped it, and until then lets others attach.
  shmctl(address.id, IPC_RMID, nullptr);
  if (header_ == nullptr) return {};
  header_->token = address.token;
  return address;
}

void SharedMemory::attach(const Address& address) {
  auto* found = static_cast<Header*>(map_segment(address.id));
  if (found == nullptr) return;
  if (found->token == address.token) {
    header_ = found;
  } else {
    shmdt(found);
  }
}

char* SharedMemory::data() const {
  return header_ == nullptr ? nullptr : reinterpret_cast<char*>(header_ + 1);
}

}  // namespace feedbench
