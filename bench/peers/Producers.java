import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** What the Java recorders share: feedlog's durability, Kafka's advice for throughput, and the key. */
final class Producers {
    static final Map<String, String> SETTINGS = Map.of(
            "acks", "all",
            "enable.idempotence", "true",
            "compression.type", "lz4",
            "linger.ms", "5",
            "batch.size", "262144",
            "key.serializer", ByteArraySerializer.class.getName(),
            "value.serializer", ByteArraySerializer.class.getName());

    private static final JsonFactory JSON = new JsonFactory();

    private Producers() {}

    static KafkaProducer<byte[], byte[]> open(String brokers) {
        Map<String, Object> settings = new HashMap<>(SETTINGS);
        settings.put("bootstrap.servers", brokers);
        return new KafkaProducer<>(settings);
    }

    /** Like feedlog, it parses no further than the key. */
    static byte[] key(byte[] message) throws IOException {
        try (JsonParser parser = JSON.createParser(message)) {
            parser.nextToken();
            for (String name; (name = parser.nextFieldName()) != null; parser.skipChildren()) {
                parser.nextToken();
                if (name.equals("symbol")) {
                    return parser.getText().getBytes(StandardCharsets.UTF_8);
                }
            }
            return null;
        }
    }
}
