package peer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Prepares and reads the benchmark's topics with Kafka's own client: BROKER COMMAND TOPIC [ARGUMENT...]. */
public final class Topics {
    public static void main(String[] args) throws Exception {
        String broker = args[0];
        String topic = args[2];
        switch (args[1]) {
            case "create" -> create(broker, topic, Integer.parseInt(args[3]));
            case "load" -> load(broker, topic, Arrays.copyOfRange(args, 3, args.length));
            case "dump" -> dump(broker, topic, Path.of(args[3]));
            case "delete" -> delete(broker, topic);
            default -> throw new IllegalArgumentException("no command " + args[1]);
        }
    }

    private static void create(String broker, String topic, int partitions) throws Exception {
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", broker))) {
            admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1))).all().get();
        }
    }

    private static void delete(String broker, String topic) throws Exception {
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", broker))) {
            admin.deleteTopics(List.of(topic)).all().get();
        }
    }

    /** Sends each word of the files as one message, to the partitions in turn. */
    private static void load(String broker, String topic, String[] files) throws Exception {
        // One request at a time, since a new partition may refuse the first and the rest would then be out of order.
        Map<String, Object> settings = Map.of("bootstrap.servers", broker, "batch.size", 262144, "linger.ms", 50,
                "max.in.flight.requests.per.connection", 1);
        AtomicReference<Exception> failure = new AtomicReference<>();
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            int partitions = producer.partitionsFor(topic).size();
            int sent = 0;
            for (String file : files) {
                try (Stream<String> lines = Files.lines(Path.of(file))) {
                    for (String line : (Iterable<String>) lines::iterator) {
                        for (String word : line.replace(',', ' ').split(" ")) {
                            producer.send(new ProducerRecord<>(topic, sent++ % partitions, null, word),
                                    (written, error) -> failure.compareAndSet(null, error));
                        }
                    }
                }
            }
        }
        if (failure.get() != null) {
            throw failure.get();
        }
    }

    /** Writes each committed message as a line. */
    private static void dump(String broker, String topic, Path file) throws Exception {
        try (var committed = consumer(broker, "read_committed");
                var everything = consumer(broker, "read_uncommitted");
                var lines = new PrintWriter(Files.newBufferedWriter(file, UTF_8))) {
            List<TopicPartition> partitions = committed.partitionsFor(topic).stream()
                    .map(partition -> new TopicPartition(topic, partition.partition()))
                    .toList();
            // A commit returns before its markers are written, so the committed end may still be moving.
            Map<TopicPartition, Long> ends = everything.endOffsets(partitions);
            committed.assign(partitions);
            committed.seekToBeginning(partitions);
            long deadline = System.nanoTime() + Duration.ofMinutes(2).toNanos();
            while (partitions.stream().anyMatch(partition -> committed.position(partition) < ends.get(partition))) {
                if (System.nanoTime() > deadline) {
                    throw new IllegalStateException("a transaction on " + topic + " was left open");
                }
                committed.poll(Duration.ofMillis(200)).forEach(message -> lines.println(message.value()));
            }
        }
    }

    private static KafkaConsumer<String, String> consumer(String broker, String isolation) {
        return new KafkaConsumer<>(Map.of("bootstrap.servers", broker, "isolation.level", isolation),
                new StringDeserializer(), new StringDeserializer());
    }
}
