import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongConsumer;
import java.util.zip.CRC32;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientConfigurationBuilder;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.StaticSessionCredentialsProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;
import org.apache.rocketmq.client.apis.consumer.PushConsumer;
import org.apache.rocketmq.client.apis.consumer.PushConsumerBuilder;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;

/** One named consumer. Its commands run in order, beside the thread that reads outcomes. */
final class Member {
  private static final ClientServiceProvider PROVIDER = ClientServiceProvider.loadService();
  private static final Duration POLL = Duration.ofSeconds(5);
  private static final Duration PAUSE_AFTER_ERROR = Duration.ofSeconds(1);

  private final String name;
  private final ExecutorService commands = Executors.newSingleThreadExecutor();
  private JsonObject start;
  private PushConsumer push;
  private SimpleConsumer simple;
  private Thread application;
  private volatile boolean stopping;

  private interface Settlement {
    void send() throws ClientException;
  }

  Member(String name) {
    this.name = name;
  }

  void submit(JsonObject command) {
    commands.execute(
        () -> {
          try {
            obey(command);
            Driver.send(Driver.object("type", "done", "consumer", name));
          } catch (Exception refusal) {
            refusal.printStackTrace();
            String reason = refusal.toString();
            Driver.send(Driver.object("type", "refused", "consumer", name, "reason", reason));
          } catch (Error failure) {
            Driver.broken(failure);
          }
        });
  }

  private void obey(JsonObject command) throws Exception {
    switch (text(command, "type")) {
      case "start":
        start(command);
        break;
      case "subscribe":
        if (push != null) {
          push.subscribe(text(command, "topic"), filter(command.get("tags")));
        } else {
          simple.subscribe(text(command, "topic"), filter(command.get("tags")));
        }
        break;
      case "unsubscribe":
        if (push != null) {
          push.unsubscribe(text(command, "topic"));
        } else {
          simple.unsubscribe(text(command, "topic"));
        }
        break;
      case "stop":
        stopping = true;
        if (push != null) {
          push.close();
        } else {
          application.join();
          simple.close();
        }
        break;
      default:
        throw new AssertionError("unknown command " + command);
    }
  }

  private void start(JsonObject command) throws ClientException {
    start = command;
    stopping = false;
    push = null;
    if (command.getAsJsonObject("vendor").size() > 0) {
      throw new AssertionError("this driver has no vendor settings");
    }
    Map<String, FilterExpression> filters = new HashMap<>();
    command.getAsJsonObject("subscriptions").entrySet().stream()
        .forEach(topic -> filters.put(topic.getKey(), filter(topic.getValue())));
    if (has(settings(), "style")) {
      simple =
          PROVIDER
              .newSimpleConsumerBuilder()
              .setClientConfiguration(configuration())
              .setConsumerGroup(text(command, "group"))
              .setSubscriptionExpressions(filters)
              .setAwaitDuration(POLL)
              .build();
      application = new Thread(this::receiveUntilStopped);
      application.start();
      return;
    }
    PushConsumerBuilder builder =
        PROVIDER
            .newPushConsumerBuilder()
            .setClientConfiguration(configuration())
            .setConsumerGroup(text(command, "group"))
            .setSubscriptionExpressions(filters)
            .setMessageListener(this::listen);
    pass("threads", count -> builder.setConsumptionThreadCount((int) count));
    pass("topic_max_messages", count -> builder.setMaxCacheMessageCount((int) count));
    pass("topic_max_size", bytes -> builder.setMaxCacheMessageSizeInBytes((int) bytes));
    push = builder.build();
  }

  private ClientConfiguration configuration() {
    ClientConfigurationBuilder builder = ClientConfiguration.newBuilder().enableSsl(false);
    if (has(start, "credentials")) {
      JsonObject keys = start.getAsJsonObject("credentials");
      builder.setCredentialProvider(
          new StaticSessionCredentialsProvider(text(keys, "access_key"), text(keys, "secret_key")));
    }
    return builder.setEndpoints(start.getAsJsonArray("name_servers").get(0).getAsString()).build();
  }

  private ConsumeResult listen(MessageView message) {
    switch (text(Driver.deliver(name, describe(message)), "result")) {
      case "success":
        return ConsumeResult.SUCCESS;
      case "null":
        return null;
      case "throw":
        throw new IllegalStateException("the scenario makes this listener throw");
      default:
        return ConsumeResult.FAILURE;
    }
  }

  private void receiveUntilStopped() {
    int most = settings().get("pull_batch_size").getAsInt();
    Duration lease = Duration.ofMillis(settings().get("invisible_time").getAsLong());
    while (!stopping) {
      try {
        simple.receive(most, lease).forEach(this::work);
      } catch (ClientException | RuntimeException failure) {
        failure.printStackTrace();
        LockSupport.parkNanos(PAUSE_AFTER_ERROR.toNanos());
      }
    }
  }

  private void work(MessageView message) {
    if (stopping) {
      return;
    }
    JsonObject outcome = Driver.deliver(name, describe(message));
    if (has(outcome, "suspend_ms")) {
      Duration lease = Duration.ofMillis(outcome.get("suspend_ms").getAsLong());
      settle(message, () -> simple.changeInvisibleDuration(message, lease));
    }
    if (text(outcome, "result").equals("success")) {
      settle(message, () -> simple.ack(message));
    }
  }

  private void settle(MessageView message, Settlement settlement) {
    String refused = null;
    try {
      settlement.send();
    } catch (ClientException | RuntimeException refusal) {
      refused = refusal.toString();
    }
    String key = start.getAsJsonArray("report_properties").get(0).getAsString();
    String id = message.getProperties().get(key);
    Driver.send(Driver.object("type", "settled", "consumer", name, "id", id, "refused", refused));
  }

  private Map<String, Object> describe(MessageView message) {
    Map<String, String> all = new HashMap<>(message.getProperties());
    message.getMessageGroup().ifPresent(group -> all.put("__SHARDINGKEY", group));
    Map<String, String> properties = new HashMap<>();
    for (JsonElement key : start.getAsJsonArray("report_properties")) {
      properties.put(key.getAsString(), all.get(key.getAsString()));
    }
    ByteBuffer body = message.getBody();
    Map<String, Object> fields = Driver.object("queue_id", 0, "queue_offset", 0);
    fields.put("topic", message.getTopic());
    fields.put("reconsume_times", message.getDeliveryAttempt() - 1);
    fields.put("tag", message.getTag().orElse(null));
    fields.put("keys", message.getKeys().toArray());
    fields.put("properties", properties);
    fields.put("body_length", body.remaining());
    CRC32 crc = new CRC32();
    crc.update(body);
    fields.put("body_crc32", crc.getValue());
    return fields;
  }

  private JsonObject settings() {
    return start.getAsJsonObject("settings");
  }

  private void pass(String setting, LongConsumer setter) {
    if (has(settings(), setting)) {
      setter.accept(settings().get(setting).getAsLong());
    }
  }

  private static FilterExpression filter(JsonElement tags) {
    return new FilterExpression(tags.getAsString(), FilterExpressionType.TAG);
  }

  private static boolean has(JsonObject object, String key) {
    return object.has(key) && !object.get(key).isJsonNull();
  }

  private static String text(JsonObject object, String key) {
    return object.get(key).getAsString();
  }
}
