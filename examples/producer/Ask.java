import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends one request, and prints its first result. Arguments: KAFKA PREFIX REQUEST REQUEST_ID. */
public class Ask {
  public static void main(String[] args) throws Exception {
    String prefix = args[1], request = args[2], id = args[3];
    Map<String, Object> kafka = Map.of("bootstrap.servers", args[0]);
    try (var producer = new KafkaProducer<>(kafka, new StringSerializer(), new StringSerializer());
        var consumer =
            new KafkaConsumer<>(kafka, new StringDeserializer(), new StringDeserializer())) {
      List<TopicPartition> partitions =
          consumer.partitionsFor(prefix + "results").stream()
              .map(partition -> new TopicPartition(partition.topic(), partition.partition()))
              .toList();
      consumer.assign(partitions);
      // Before sending, so that a quick result is not missed.
      consumer.endOffsets(partitions).forEach(consumer::seek);

      producer.send(new ProducerRecord<>(prefix + "requests", id, request)).get();
      while (true) {
        for (var result : consumer.poll(Duration.ofSeconds(1))) {
          if (id.equals(result.key())) {
            System.out.println(result.value());
            return;
          }
        }
      }
    }
  }
}
