# One run of MLPerf Storage v3.0's KV-cache load, with the defaults of its program but no GPU tier.
kind: kvcache
kvcache:
  load: mlperf
