import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.*;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.codec.http.HttpClientCodec;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.websocketx.*;
import java.io.IOException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * A Netty WebSocket client that hands each frame's bytes to a Kafka producer, on the thread that read them.
 *
 * <p>Arguments: brokers, topic, port. It makes no string of a message, and gives it no id.
 */
public final class WebSocketRecorder extends SimpleChannelInboundHandler<TextWebSocketFrame> {
    private final KafkaProducer<byte[], byte[]> producer;
    private final String topic;

    private WebSocketRecorder(String brokers, String topic) {
        this.producer = Producers.open(brokers);
        this.topic = topic;
    }

    public static void main(String[] arguments) throws InterruptedException {
        var protocol = WebSocketClientProtocolConfig.newBuilder()
                .webSocketUri("ws://127.0.0.1:" + arguments[2] + "/")
                .build();
        var handlers = new ChannelInitializer<Channel>() {
            @Override
            protected void initChannel(Channel channel) {
                channel.pipeline().addLast(
                        new HttpClientCodec(),
                        new HttpObjectAggregator(8192),
                        new WebSocketClientProtocolHandler(protocol),
                        new WebSocketRecorder(arguments[0], arguments[1]));
            }
        };
        new Bootstrap()
                .group(new MultiThreadIoEventLoopGroup(1, NioIoHandler.newFactory()))
                .channel(NioSocketChannel.class)
                .handler(handlers)
                .connect("127.0.0.1", Integer.parseInt(arguments[2]))
                .sync();
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, TextWebSocketFrame frame) throws IOException {
        byte[] message = ByteBufUtil.getBytes(frame.content());
        producer.send(new ProducerRecord<>(topic, Producers.key(message), message));
    }
}
