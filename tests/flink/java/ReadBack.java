import java.io.DataInputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * For each folder given, starts a cluster and a job from the configuration file in it, and prints a line of JSON with
 * what Flink says of the job after six checkpoints. The log gets a line "next folder" before each.
 */
public final class ReadBack {
    private static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] folders) throws InterruptedException {
        Embedded.main(() -> {
            for (String folder : folders) {
                System.err.println("next folder");
                System.out.println(readBack(Path.of(folder)));
            }
            return null;
        });
    }

    private static JsonNode readBack(Path folder) throws Exception {
        Configuration settings = Embedded.onLoopback(GlobalConfiguration.loadConfiguration(folder.toString()));
        // The REST API would otherwise repeat its answers for 3 s.
        settings.setString("web.refresh-interval", "50");
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(settings);
        env.setParallelism(1);
        env.fromSequence(0, Long.MAX_VALUE - 1)
                .map(ReadBack::slowly)
                .keyBy(number -> number % 10)
                .reduce(Long::sum)
                .sinkTo(new DiscardingSink<>());
        JobGraph graph = env.getStreamGraph().getJobGraph();
        JobID id = graph.getJobID();

        ObjectNode answer = JSON.createObjectNode();
        try (MiniCluster cluster =
                new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(settings).build())) {
            cluster.start();
            cluster.submitJob(graph).get();
            while (!cluster.getJobStatus(id).get().name().equals("RUNNING")) {
                Thread.sleep(20);
            }
            URI job = cluster.getRestAddress().get().resolve("/jobs/" + id + "/");
            JsonNode checkpoints;
            do {
                if (!cluster.getJobStatus(id).get().name().equals("RUNNING")) {
                    throw new IllegalStateException("the job failed");
                }
                Thread.sleep(100);
                checkpoints = Embedded.get(job.resolve("checkpoints"));
            } while (checkpoints.at("/counts/completed").asInt() < 6);
            answer.set("config", Embedded.get(job.resolve("checkpoints/config")));
            answer.put("rocksdb_options", rocksDbOptions(folder));
            cluster.cancelJob(id).get();
            cluster.requestJobResult(id).get();
        }
        return answer.put("incremental", sharesFiles(folder));
    }

    /** Whether a checkpoint left in the folder has files that later ones may reuse. */
    private static boolean sharesFiles(Path folder) throws Exception {
        List<Path> checkpoints;
        try (Stream<Path> files = Files.walk(folder)) {
            checkpoints = files.filter(path -> path.endsWith("_metadata")).toList();
        }
        boolean shares = false;
        for (Path file : checkpoints) {
            shares |= namesSharedFiles(file);
        }
        return shares;
    }

    private static boolean namesSharedFiles(Path file) throws Exception {
        try (DataInputStream metadata = new DataInputStream(Files.newInputStream(file))) {
            return Checkpoints.loadCheckpointMetadata(metadata, ReadBack.class.getClassLoader(), file.toString())
                    .getOperatorStates().stream()
                    .flatMap(operator -> operator.getStates().stream())
                    .flatMap(subtask -> subtask.getManagedKeyedState().stream())
                    .anyMatch(state -> state instanceof IncrementalRemoteKeyedStateHandle files
                            && !files.getSharedState().isEmpty());
        }
    }

    private static long slowly(long number) throws InterruptedException {
        Thread.sleep(2);
        return number;
    }

    /** What RocksDB itself recorded of its options, if its working files are in `folder`/rocksdb. */
    private static String rocksDbOptions(Path folder) throws Exception {
        StringBuilder options = new StringBuilder();
        for (Path instance : children(folder.resolve("rocksdb"))) {
            for (Path file : children(instance.resolve("db"))) {
                if (file.getFileName().toString().startsWith("OPTIONS-")) {
                    options.append(Files.readString(file));
                }
            }
        }
        return options.toString();
    }

    private static List<Path> children(Path folder) throws Exception {
        if (!Files.isDirectory(folder)) {
            return List.of();
        }
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.toList();
        }
    }
}
