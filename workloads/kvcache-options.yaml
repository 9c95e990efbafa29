# The three options of MLPerf Storage v3.0's KV-cache benchmark, with their trials.
kind: kvcache
kvcache:
  load: mlperf
  all_options: true
  generation_mode: none
  trials: 3
  rest: 90
run:
  duration: 300
