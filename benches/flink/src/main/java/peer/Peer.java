package peer;

import java.nio.file.Paths;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.LongAdder;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.serialization.Encoder;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** An embedded Flink, set up from the same flags as a stream-job binary. */
public final class Peer {
    private static final LongAdder READ = new LongAdder();

    public final StreamExecutionEnvironment env;
    private final Map<String, String> flags = new HashMap<>();

    public Peer(String[] args) {
        for (int i = 0; i < args.length; i += 2) {
            flags.put(args[i], args[i + 1]);
        }
        env = StreamExecutionEnvironment.createLocalEnvironment(
                Integer.parseInt(flag("workers")), Configuration.fromMap(settings()));
    }

    public String flag(String name) {
        String value = flags.get("--" + name);
        if (value == null) {
            throw new IllegalArgumentException("--" + name + " is missing");
        }
        return value;
    }

    public long number(String name) {
        return Long.parseLong(flag(name));
    }

    private boolean has(String name) {
        return flags.containsKey("--" + name);
    }

    /** How many lines, events or messages the input holds. */
    public long records() {
        return number("records");
    }

    /** Reads the source, through the meter if the run is timed. */
    public <T, R> DataStream<R> read(Source<T, ?, ?> source, MapFunction<T, R> convert, TypeInformation<R> type) {
        MapFunction<T, R> step = convert;
        if (has("window")) {
            long preload = has("keys") ? number("keys") : 0;
            step = new Meter<>(new Meter.Plan(records(), preload, number("warm-up"), number("window")), convert);
        } else if (has("save")) {
            step = record -> {
                READ.increment();
                return convert.map(record);
            };
        }
        // A run from a savepoint reads other files, so it must not find the saved source's position.
        return env.fromSource(source, WatermarkStrategy.noWatermarks(), "input")
                .uid(has("save") ? "earlier input" : "input")
                .map(step, type);
    }

    /** Reads the lines of the input folder. */
    public <R> DataStream<R> readLines(MapFunction<String, R> convert, TypeInformation<R> type) {
        var files = FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(flag("input")));
        if (has("save")) {
            // A job that has ended cannot be saved.
            files.monitorContinuously(Duration.ofHours(1));
        }
        return read(files.build(), convert, type);
    }

    /** Discards the rows without formatting them, prints them, or writes them to a folder. */
    public <T extends Tuple> void sink(DataStream<T> rows) {
        switch (flag("output")) {
            case "discard" -> rows.sinkTo(new DiscardingSink<>());
            case "stdout" -> rows.map(row -> {
                System.out.println(csv(row));
                return true;
            }, Types.BOOLEAN).sinkTo(new DiscardingSink<>());
            default -> write(rows.map(Peer::csv), new SimpleStringEncoder<>());
        }
    }

    /** Writes files that appear at each checkpoint, exactly once. */
    public <T> void write(DataStream<T> rows, Encoder<T> encoder) {
        rows.sinkTo(FileSink.forRowFormat(new Path(flag("output")), encoder)
                .withBucketAssigner(new BasePathBucketAssigner<>())
                .withRollingPolicy(OnCheckpointRollingPolicy.build())
                .build());
    }

    public static String csv(Tuple row) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < row.getArity(); i++) {
            text.append(i == 0 ? "" : ",").append((Object) row.getField(i));
        }
        return text.toString();
    }

    /** Runs the job until it is timed, saved or over, and exits without waiting for the cluster to shut down. */
    public void run() {
        try {
            JobClient job = env.executeAsync();
            CompletableFuture<?> end = job.getJobExecutionResult();
            if (has("window")) {
                CompletableFuture.anyOf(Meter.READING, end).get();
                System.out.println(Meter.READING.getNow("the input ended before it could be timed"));
            } else if (has("save")) {
                save(job, end);
            } else {
                end.get();
            }
            Runtime.getRuntime().halt(0);
        } catch (Exception failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    /** Takes a savepoint once the input is read. Flink refuses for as long as a task is still starting. */
    private void save(JobClient job, CompletableFuture<?> end) throws Exception {
        int refusals = 0;
        while (!end.isDone()) {
            Thread.sleep(500);
            try {
                if (READ.sum() == records()) {
                    job.triggerSavepoint(Paths.get(flag("save")).toUri().toString(), SavepointFormatType.NATIVE).get();
                    return;
                }
            } catch (ExecutionException refusal) {
                if (++refusals == 20) {
                    throw refusal;
                }
            }
        }
        throw new IllegalStateException("the job ended before it was saved: " + end.get());
    }

    private Map<String, String> settings() {
        Map<String, String> settings = new HashMap<>();
        settings.put("pipeline.object-reuse", "true");
        // Fails rather than fall back to Kryo, which is slow.
        settings.put("pipeline.generic-types", "false");
        settings.put("restart-strategy.type", "none");
        settings.put("execution.checkpointing.mode", flag("mode").toUpperCase(Locale.ROOT).replace('-', '_'));
        settings.put("execution.checkpointing.interval", flag("interval"));
        settings.put("execution.checkpointing.incremental", "true");
        settings.put("execution.checkpointing.dir", Paths.get(flag("path")).toUri().toString());
        settings.put("state.backend.type", flag("backend").equals("fs") ? "hashmap" : "rocksdb");
        if (has("rocksdb.memory")) {
            settings.put("taskmanager.memory.managed.size", flag("rocksdb.memory"));
        }
        settings.put("state.backend.rocksdb.use-bloom-filter", "true");
        // The whole filter of a large file does not stay in the block cache, and would be read again for each key.
        boolean largeState = has("save") || has("restore");
        settings.put("state.backend.rocksdb.memory.partitioned-index-filters", String.valueOf(largeState));
        // Timers are few enough for the heap, where they are faster.
        settings.put("state.backend.rocksdb.timer-service.factory", "HEAP");
        if (has("restore")) {
            settings.put("execution.state-recovery.path", Paths.get(flag("restore")).toUri().toString());
            settings.put("execution.state-recovery.ignore-unclaimed-state", "true");
            // The first checkpoint is then incremental too.
            settings.put("execution.state-recovery.claim-mode", "CLAIM");
        }
        settings.put("rest.bind-port", "0");
        for (String key : new String[] {
            "rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host",
            "taskmanager.host", "taskmanager.bind-host"
        }) {
            settings.put(key, "127.0.0.1");
        }
        return settings;
    }
}
