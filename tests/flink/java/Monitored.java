import java.net.URI;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** Prints what the REST API tells monitors of a job that has completed, failed and restored checkpoints. */
public final class Monitored {
    private static final AtomicBoolean FAIL = new AtomicBoolean();

    /** Fails the job in the middle of a checkpoint when told to. */
    private static final class Fragile implements MapFunction<Long, Long>, CheckpointedFunction {
        @Override
        public Long map(Long number) throws InterruptedException {
            Thread.sleep(2);
            return number;
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) {
            if (FAIL.getAndSet(false)) {
                throw new IllegalStateException("told to fail");
            }
        }

        @Override
        public void initializeState(FunctionInitializationContext context) {}
    }

    public static void main(String[] none) throws InterruptedException {
        Embedded.main(() -> {
            System.out.println(replies());
            return null;
        });
    }

    private static JsonNode replies() throws Exception {
        Configuration settings = Embedded.onLoopback(new Configuration());
        settings.setString("web.refresh-interval", "50");
        settings.setString("web.checkpoints.history", "1000");
        settings.setString("restart-strategy.type", "fixed-delay");
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(settings);
        env.setParallelism(1).enableCheckpointing(200);
        env.fromSequence(0, Long.MAX_VALUE - 1).map(new Fragile()).sinkTo(new DiscardingSink<>());
        JobGraph graph = env.getStreamGraph().getJobGraph();

        MiniCluster cluster = new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(settings).build());
        cluster.start();
        cluster.submitJob(graph).get();
        while (!cluster.getJobStatus(graph.getJobID()).get().name().equals("RUNNING")) {
            Thread.sleep(20);
        }
        URI job = cluster.getRestAddress().get().resolve("/jobs/" + graph.getJobID() + "/");
        awaitCount(job, "completed");
        FAIL.set(true);
        awaitCount(job, "restored");
        ObjectNode replies = new ObjectMapper().createObjectNode();
        replies.set("checkpoints", awaitCount(job, "failed"));
        replies.set("overview", Embedded.get(job.resolve("/jobs/overview")));
        replies.set("config", Embedded.get(job.resolve("checkpoints/config")));
        return replies;
    }

    private static JsonNode awaitCount(URI job, String name) throws Exception {
        while (true) {
            JsonNode checkpoints = Embedded.get(job.resolve("checkpoints"));
            if (checkpoints.at("/counts/" + name).asInt() > 0) {
                return checkpoints;
            }
            Thread.sleep(100);
        }
    }
}
