import java.math.BigDecimal;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.support.converter.JacksonJsonMessageConverter;
import org.springframework.amqp.support.postprocessor.DeflaterPostProcessor;
import org.springframework.amqp.support.postprocessor.GZipPostProcessor;

/** Shop URL QUEUE: saves and removes items, singly and together, plain and packed. */
public final class Shop {
    public record ItemSaved(int id, int version, String name, BigDecimal price) {}

    public record ItemRemoved(int id, int version) {}

    public static void main(String[] arguments) {
        CachingConnectionFactory factory = new CachingConnectionFactory(URI.create(arguments[0]));
        RabbitTemplate template = new RabbitTemplate(factory);
        template.setMessageConverter(new JacksonJsonMessageConverter());
        template.setChannelTransacted(true);
        template.setRoutingKey(arguments[1]);

        template.convertAndSend(saved(1, 3, "th\u00e9i\u00e8re"));
        template.convertAndSend(saved(1, 2, "stale"));
        template.convertAndSend(new ItemSaved[] {saved(2, 1, "pot"), saved(3, 1, "pan")});
        template.convertAndSend(new ArrayList<>(List.of(new ItemRemoved(2, 2))));
        template.setBeforePublishPostProcessors(new GZipPostProcessor());
        template.convertAndSend(new ItemSaved[] {saved(4, 1, "jug"), saved(5, 1, "cup")});
        template.convertAndSend(new ItemRemoved(3, 2));
        template.setBeforePublishPostProcessors(new DeflaterPostProcessor());
        template.convertAndSend(saved(6, 1, "mug"));
        template.convertAndSend(new ItemRemoved[] {new ItemRemoved(5, 2)});
        factory.destroy();
    }

    private static ItemSaved saved(int id, int version, String name) {
        return new ItemSaved(id, version, name, new BigDecimal("9.50"));
    }
}
