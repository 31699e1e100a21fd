# A Flink 1.10 cluster.
jobmanager.rpc.address: localhost
taskmanager.numberOfTaskSlots: 4
state.backend: filesystem
state.backend.fs.checkpointdir: file:///data/订单/checkpoints
state.backend.incremental: false
state.checkpoints.num-retained: 5
execution.checkpointing.interval: 30000
execution.checkpointing.mode: AT_LEAST_ONCE
execution.checkpointing.externalized-checkpoint-retention: RETAIN_ON_CANCELLATION
restart-strategy: fixed-delay
restart-strategy.fixed-delay.attempts: 4
restart-strategy.fixed-delay.delay: 20 s
