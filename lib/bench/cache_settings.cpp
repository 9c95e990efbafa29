#include "bench/cache_settings.hpp"

#include "config/value_types.hpp"

namespace feedbench {

Keys CacheSettings::keys() {
  return {{kKeepCachesKey, "false",
           "Never clear the clients' page caches, whatever the command or the rules imply",
           flag(keeps_caches)}};
}

}  // namespace feedbench
