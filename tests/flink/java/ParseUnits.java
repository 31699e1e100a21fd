import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigInteger;
import java.time.Duration;
import java.util.function.Supplier;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.util.TimeUtils;

/** For each line of input, prints what Flink makes of it: nanoseconds, then bytes, with `-` for a refusal. */
public final class ParseUnits {
    public static void main(String[] args) {
        StringBuilder answers = new StringBuilder();
        new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().forEach(text -> answers
                .append(attempt(() -> nanos(TimeUtils.parseDuration(text))))
                .append(' ')
                .append(attempt(() -> MemorySize.parseBytes(text)))
                .append('\n'));
        System.out.print(answers);
    }

    private static BigInteger nanos(Duration duration) {
        return BigInteger.valueOf(duration.getSeconds())
                .multiply(BigInteger.valueOf(1_000_000_000))
                .add(BigInteger.valueOf(duration.getNano()));
    }

    private static Object attempt(Supplier<Object> parse) {
        try {
            return parse.get();
        } catch (IllegalArgumentException | ArithmeticException refused) {
            return "-";
        }
    }
}
