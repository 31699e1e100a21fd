import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Kafka's own client, which shares no code with the job's. It obeys lines on standard input:
 *
 * <pre>
 * send TOPIC PARTITION TEXT   has no answer
 * create TOPIC PARTITIONS     these answer with "ok" or "error" and tab-separated details, on one line
 * flush
 * read TOPIC                  every committed message
 * </pre>
 */
public final class Topics {
    private static final Duration PATIENCE = Duration.ofMinutes(2);

    private final Admin admin;
    private final KafkaProducer<String, String> producer;
    private final KafkaConsumer<String, String> consumer;
    private final AtomicReference<Exception> lost = new AtomicReference<>();

    private Topics(String broker) {
        admin = Admin.create(Map.of("bootstrap.servers", broker));
        // One request at a time, since a new partition may refuse the first and the rest would then be out of order.
        producer = new KafkaProducer<>(
                Map.of("bootstrap.servers", broker, "max.in.flight.requests.per.connection", 1,
                        "delivery.timeout.ms", 600_000, "max.block.ms", 600_000),
                new StringSerializer(), new StringSerializer());
        consumer = new KafkaConsumer<>(
                Map.of("bootstrap.servers", broker, "isolation.level", "read_committed", "fetch.max.wait.ms", 10),
                new StringDeserializer(), new StringDeserializer());
    }

    public static void main(String[] arguments) throws Exception {
        Topics topics = new Topics(arguments[0]);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ", 4);
            if (words[0].equals("send")) {
                topics.send(words[1], Integer.parseInt(words[2]), words[3]);
                continue;
            }
            try {
                System.out.println("ok\t" + String.join("\t", topics.answer(words)));
            } catch (Exception error) {
                System.out.println("error\t" + error.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    private void send(String topic, int partition, String text) {
        producer.send(new ProducerRecord<>(topic, partition, null, text),
                (sent, error) -> lost.compareAndSet(null, error));
    }

    private List<String> answer(String[] words) throws Exception {
        switch (words[0]) {
            case "create" -> {
                admin.createTopics(List.of(new NewTopic(words[1], Integer.parseInt(words[2]), (short) 1))).all().get();
                // This waits until the broker has heard of it.
                producer.partitionsFor(words[1]);
            }
            case "flush" -> {
                producer.flush();
                if (lost.get() != null) {
                    throw lost.get();
                }
            }
            case "read" -> {
                return read(words[1]);
            }
            default -> throw new IllegalArgumentException("no command " + words[0]);
        }
        return List.of();
    }

    private List<String> read(String topic) {
        List<TopicPartition> partitions = consumer.partitionsFor(topic).stream()
                .map(partition -> new TopicPartition(topic, partition.partition()))
                .toList();
        consumer.assign(partitions);
        consumer.seekToBeginning(partitions);
        Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
        List<String> messages = new ArrayList<>();
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
            if (System.nanoTime() > deadline) {
                throw new IllegalStateException("cannot read to the end of " + topic);
            }
            consumer.poll(Duration.ofMillis(50)).forEach(message -> messages.add(message.value()));
        }
        consumer.unsubscribe();
        return messages;
    }
}
