import io.netty.channel.ChannelHandler;
import io.netty.handler.codec.LineBasedFrameDecoder;
import io.netty.handler.codec.bytes.ByteArrayDecoder;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.camel.Exchange;
import org.apache.camel.Message;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.kafka.KafkaComponent;
import org.apache.camel.component.kafka.KafkaConstants;
import org.apache.camel.component.netty.DefaultChannelHandlerFactory;
import org.apache.camel.main.Main;
import org.apache.camel.support.DefaultMessage;

/**
 * A Camel route from TCP lines or HTTP requests to Kafka. Arguments: brokers, topic, port, and tcp or http.
 *
 * <p>Bodies stay bytes, nothing is handed to a second thread pool on the way in, no record's metadata is
 * kept, and the lines of a request go to the producer as one list. A request is answered once Kafka has it.
 */
public final class CamelRecorder extends RouteBuilder {
    private static final byte[] ANSWER = "{}".getBytes(StandardCharsets.UTF_8);

    private final String[] arguments;

    private CamelRecorder(String[] arguments) {
        this.arguments = arguments;
    }

    public static void main(String[] arguments) throws Exception {
        Main main = new Main();
        main.configure().withStreamCachingEnabled(false).addRoutesBuilder(new CamelRecorder(arguments));
        main.run();
    }

    @Override
    public void configure() {
        var settings = getContext().getComponent("kafka", KafkaComponent.class).getConfiguration();
        settings.getAdditionalProperties().putAll(Producers.SETTINGS);
        settings.setKeySerializer(Producers.SETTINGS.get("key.serializer"));
        settings.setValueSerializer(Producers.SETTINGS.get("value.serializer"));
        String kafka = "kafka:" + arguments[1] + "?recordMetadata=false&workerPoolCoreSize=1&brokers=" + arguments[0];
        String listener = "://127.0.0.1:" + arguments[2] + "?usingExecutorService=false";
        if (arguments[3].equals("tcp")) {
            bindToRegistry("lines", new DefaultChannelHandlerFactory() {
                @Override
                public ChannelHandler newChannelHandler() {
                    return new LineBasedFrameDecoder(1 << 20);
                }
            });
            bindToRegistry("bytes", new ByteArrayDecoder());
            from("netty:tcp" + listener + "&sync=false&decoders=#lines,#bytes")
                    .process(exchange -> keyed(exchange.getMessage(), exchange.getMessage().getBody(byte[].class)))
                    .to(kafka);
        } else {
            from("netty-http:http" + listener + "&matchOnUriPrefix=true&backlog=1024")
                    .process(CamelRecorder::cut)
                    .to(kafka)
                    .removeHeaders("*")
                    .setBody(constant(ANSWER));
        }
    }

    private static void cut(Exchange exchange) throws IOException {
        Message request = exchange.getMessage();
        byte[] body = request.getBody(byte[].class);
        if (!"application/x-ndjson".equals(request.getHeader(Exchange.CONTENT_TYPE))) {
            keyed(request, body);
            return;
        }
        List<Message> lines = new ArrayList<>();
        for (int start = 0, end = 0; start < body.length; start = ++end) {
            while (end < body.length && body[end] != '\n') {
                end++;
            }
            lines.add(keyed(new DefaultMessage(exchange), Arrays.copyOfRange(body, start, end)));
        }
        request.getHeaders().clear();
        request.setBody(lines);
    }

    /** Drops the other headers, which would all be copied to the record. */
    private static Message keyed(Message message, byte[] body) throws IOException {
        message.getHeaders().clear();
        message.setHeader(KafkaConstants.KEY, Producers.key(body));
        message.setBody(body);
        return message;
    }
}
