import java.io.InputStream;
import java.net.Proxy;
import java.net.URI;
import java.util.concurrent.Callable;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** What every program that starts Flink needs. */
final class Embedded {
    private static final long LIMIT_MILLIS = 300_000;

    /** The same settings, with every port a free one on loopback. */
    static Configuration onLoopback(Configuration settings) {
        Configuration local = new Configuration(settings);
        local.setString("rest.bind-port", "0");
        for (String key : new String[] {
            "rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host",
            "taskmanager.host", "taskmanager.bind-host"
        }) {
            local.setString(key, "127.0.0.1");
        }
        return local;
    }

    /** A reply of the REST API. */
    static JsonNode get(URI address) throws Exception {
        try (InputStream body = address.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            return new ObjectMapper().readTree(body);
        }
    }

    /** Runs the program and ends the JVM, which Flink's threads would keep alive after a failure or a hang. */
    static void main(Callable<?> program) throws InterruptedException {
        Thread thread = new Thread(() -> {
            try {
                program.call();
                System.out.flush();
                Runtime.getRuntime().halt(0);
            } catch (Exception failure) {
                failure.printStackTrace();
            }
        });
        thread.start();
        thread.join(LIMIT_MILLIS);
        System.err.println(thread.isAlive() ? "the program did not end in time" : "the program failed");
        Runtime.getRuntime().halt(1);
    }
}
