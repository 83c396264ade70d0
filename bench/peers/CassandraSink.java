import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.config.DefaultDriverOption;
import com.datastax.oss.driver.api.core.config.DriverConfigLoader;
import com.datastax.oss.driver.api.core.cql.*;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.*;
import java.util.concurrent.Semaphore;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * A consumer that writes as DataStax's Kafka Connect sink does: each poll's rows in unlogged batches of up to
 * 32 per partition key, 500 requests in flight, and all answered before the next poll.
 *
 * <p>Arguments: brokers, topic, database, keyspace. It polls twenty times as many records as Kafka's default,
 * so that batches fill, and has none of Connect's conversions. After each poll it prints the rows stored.
 */
public final class CassandraSink {
    private static final int BATCH_ROWS = 32;
    private static final int IN_FLIGHT = 500;
    private static final ObjectMapper JSON = new ObjectMapper();

    private final CqlSession session;
    private final PreparedStatement insert;
    private final Semaphore room = new Semaphore(IN_FLIGHT);

    private CassandraSink(String node, String keyspace) {
        var settings = DriverConfigLoader.programmaticBuilder()
                .withStringList(DefaultDriverOption.CONTACT_POINTS, List.of(node))
                .withString(DefaultDriverOption.LOAD_BALANCING_POLICY_CLASS, "DcInferringLoadBalancingPolicy")
                .withString(DefaultDriverOption.REQUEST_CONSISTENCY, "LOCAL_QUORUM")
                .withDuration(DefaultDriverOption.REQUEST_TIMEOUT, Duration.ofSeconds(30))
                .withBoolean(DefaultDriverOption.METADATA_SCHEMA_ENABLED, false);
        session = CqlSession.builder().withConfigLoader(settings.build()).build();
        insert = session.prepare("INSERT INTO " + keyspace + ".trades"
                + " (symbol, bucket, time, trade_id, time_ns, side, price, size)"
                + " VALUES (?, ?, ?, ?, ?, ?, ?, ?) USING TIMESTAMP ?");
    }

    public static void main(String[] arguments) throws Exception {
        CassandraSink sink = new CassandraSink(arguments[2], arguments[3]);
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", arguments[0],
                "group.id", arguments[1] + ".sink",
                "auto.offset.reset", "earliest",
                "max.poll.records", 10_000);
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.subscribe(List.of(arguments[1]));
            for (long stored = 0; ; ) {
                ConsumerRecords<byte[], byte[]> records = consumer.poll(Duration.ofSeconds(1));
                sink.put(records);
                stored += records.count();
                if (!consumer.assignment().isEmpty()) {
                    System.out.println(stored);
                }
            }
        }
    }

    private void put(ConsumerRecords<byte[], byte[]> records) throws IOException {
        Map<ByteBuffer, List<BatchableStatement<?>>> waiting = new HashMap<>();
        for (ConsumerRecord<byte[], byte[]> record : records) {
            BoundStatement row = bind(JSON.readTree(record.value()), record.timestamp());
            ByteBuffer partition = row.getRoutingKey();
            List<BatchableStatement<?>> rows = waiting.computeIfAbsent(partition, key -> new ArrayList<>());
            rows.add(row);
            if (rows.size() == BATCH_ROWS) {
                write(waiting.remove(partition));
            }
        }
        waiting.values().forEach(this::write);
        room.acquireUninterruptibly(IN_FLIGHT);
        room.release(IN_FLIGHT);
    }

    private BoundStatement bind(JsonNode trade, long receivedMs) {
        long timeUs = trade.get("time").asLong();
        Instant time = Instant.ofEpochMilli(timeUs / 1000);
        return insert.bind(
                trade.get("symbol").asText(),
                time.truncatedTo(ChronoUnit.HOURS),
                time,
                trade.get("trade_id").asLong(),
                timeUs * 1000,
                trade.get("side").asText(),
                new BigDecimal(trade.get("price").asText()),
                new BigDecimal(trade.get("size").asText()),
                receivedMs * 1000);
    }

    private void write(List<BatchableStatement<?>> rows) {
        Statement<?> request = rows.size() == 1 ? rows.get(0) : BatchStatement.newInstance(BatchType.UNLOGGED, rows);
        room.acquireUninterruptibly();
        session.executeAsync(request).whenComplete((answer, failure) -> {
            if (failure != null) {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
            room.release();
        });
    }
}
