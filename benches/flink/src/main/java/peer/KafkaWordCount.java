package peer;

import java.net.URI;
import java.util.UUID;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;

/** The running word count, from one `kafka://HOST/topic` to another, exactly once. */
public final class KafkaWordCount {
    public static void main(String[] args) {
        Peer peer = new Peer(args);
        URI input = URI.create(peer.flag("input"));
        URI output = URI.create(peer.flag("output"));
        String job = "flink-" + UUID.randomUUID();

        KafkaSource<String> source = KafkaSource.<String>builder()
                .setBootstrapServers(input.getAuthority())
                .setTopics(input.getPath().substring(1))
                .setGroupId(job)
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setBounded(OffsetsInitializer.latest())
                .setValueOnlyDeserializer(new SimpleStringSchema())
                .setProperty("isolation.level", "read_committed")
                .setProperty("max.poll.records", "5000")
                .build();
        KafkaSink<String> sink = KafkaSink.<String>builder()
                .setBootstrapServers(output.getAuthority())
                .setRecordSerializer(KafkaRecordSerializationSchema.builder()
                        .setTopic(output.getPath().substring(1))
                        .setValueSerializationSchema(new SimpleStringSchema())
                        .build())
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(job)
                // Flink's default of an hour is more than a broker allows.
                .setProperty("transaction.timeout.ms", "600000")
                .setProperty("batch.size", "262144")
                .setProperty("linger.ms", "20")
                .build();

        WordCount.count(peer.read(source, line -> line, Types.STRING)).map(Peer::csv).sinkTo(sink);
        peer.run();
    }
}
