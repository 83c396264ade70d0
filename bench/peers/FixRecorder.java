import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicLongArray;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import quickfix.*;

/**
 * A QuickFIX/J initiator with a Kafka producer, set up to be as fast as it can be.
 *
 * <p>Arguments: brokers, topic, port, topic for the position. It has no dictionary, no validation and no
 * log. Like feedlog it appends the wire bytes with a key and an id, and stores, without ever waiting for it,
 * the number through which Kafka has confirmed everything.
 */
public final class FixRecorder extends ApplicationAdapter {
    /** More messages than the producer's buffer holds. */
    private static final int WINDOW = 1 << 20;

    private final KafkaProducer<byte[], byte[]> producer;
    private final String topic;
    private final AtomicLongArray confirmed = new AtomicLongArray(WINDOW);

    private FixRecorder(String brokers, String topic) {
        this.producer = Producers.open(brokers);
        this.topic = topic;
    }

    public static void main(String[] arguments) throws Exception {
        SessionSettings settings = new SessionSettings();
        settings.setString(new SessionID("FIX.4.4", "CLIENT", "VENUE"), "ConnectionType", "initiator");
        settings.setString("SocketConnectHost", "127.0.0.1");
        settings.setString("SocketConnectPort", arguments[2]);
        settings.setString("HeartBtInt", "3600");
        settings.setString("NonStopSession", "Y");
        settings.setString("UseDataDictionary", "N");
        settings.setString("ValidateIncomingMessage", "N");
        settings.setString("CheckLatency", "N");
        FixRecorder recorder = new FixRecorder(arguments[0], arguments[1]);
        LogFactory silent = new CompositeLogFactory(new LogFactory[0]);
        new SocketInitiator(recorder, new MemoryStoreFactory(), settings, silent, new DefaultMessageFactory()).start();
        recorder.storePositions(arguments[3]);
    }

    @Override
    public void fromAdmin(Message message, SessionID session) throws FieldNotFound {
        confirm(message.getHeader().getInt(34));
    }

    @Override
    public void fromApp(Message message, SessionID session) throws FieldNotFound {
        int number = message.getHeader().getInt(34);
        var record = new ProducerRecord<>(topic, bytes(message.getString(55)), bytes(message.toRawString()));
        record.headers().add("id", ByteBuffer.allocate(Long.BYTES).putLong(number).array());
        producer.send(record, (written, failure) -> {
            if (failure == null) {
                confirm(number);
            }
        });
    }

    private void confirm(int number) {
        confirmed.lazySet(number % WINDOW, number);
    }

    private void storePositions(String positions) throws InterruptedException {
        for (int next = 1; ; Thread.sleep(200)) {
            while (confirmed.get(next % WINDOW) == next) {
                next++;
            }
            producer.send(new ProducerRecord<>(positions, bytes("inbound"), bytes(Integer.toString(next))));
        }
    }

    private static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.ISO_8859_1);
    }
}
