# The KV cache that serving stacks have, for generated conversations or for a trace.
kind: kvcache
kvcache:
  load: blocks
