import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.TimeoutException;

/** Relay URL EXCHANGE PROPERTIES: Debezium, with what Debezium Server's RabbitMQ sink sends. */
public final class Relay {
    private static final String TOMBSTONE = "default";

    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(arguments[0]);
        Channel channel = factory.newConnection().createChannel();
        channel.confirmSelect();
        Properties settings = new Properties();
        settings.load(new FileReader(arguments[2], StandardCharsets.UTF_8));

        DebeziumEngine.create(Json.class, Json.class, Json.class)
            .using(settings)
            .using((succeeded, message, error) -> {
                System.err.println(message);
                if (error != null) {
                    error.printStackTrace();
                }
                System.exit(succeeded ? 0 : 1);
            })
            .notifying((events, committer) -> {
                try {
                    for (ChangeEvent<String, String> event : events) {
                        publish(channel, arguments[1], event);
                        committer.markProcessed(event);
                    }
                    channel.waitForConfirmsOrDie(30_000);
                } catch (IOException | TimeoutException error) {
                    throw new IllegalStateException(error);
                }
                committer.markBatchFinished();
            })
            .build()
            .run();
    }

    private static void publish(Channel channel, String exchange, ChangeEvent<String, String> event)
            throws IOException {
        Map<String, Object> headers = new HashMap<>();
        event.headers().forEach(header -> headers.put(header.getKey(), header.getValue()));
        String body = event.value() == null ? TOMBSTONE : event.value();
        channel.basicPublish(exchange, "",
            new AMQP.BasicProperties.Builder().deliveryMode(2).headers(headers).build(),
            body.getBytes(StandardCharsets.UTF_8));
    }
}
