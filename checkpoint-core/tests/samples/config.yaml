# A Flink 2.x cluster.
jobmanager:
  rpc:
    address: localhost
env:
  java:
    opts:
      all: "-Xss1m -Dname=a#b"
state:
  backend:
    type: hashmap
execution:
  checkpointing:
    dir: file:///data/订单/checkpoints
    interval: 30s
    mode: AT_LEAST_ONCE
    num-retained: 5
    incremental: false
pipeline.jars: [a.jar, b.jar]
restart-strategy:
  type: fixed-delay
  fixed-delay:
    attempts: 4
    delay: 20 s
