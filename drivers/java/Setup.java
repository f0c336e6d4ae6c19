import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.text.SimpleDateFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Date;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.MQVersion;
import org.apache.rocketmq.remoting.RPCHook;

/** What this release can be told, and how. Setters come, go and move, so they are looked up. */
final class Setup {
  private static final long MIB = 1 << 20;
  private static final String ACL = "org.apache.rocketmq.acl.common.";

  /** Each setting with its setter's property, and the unit that the setter counts in. */
  private static final Object[][] SETTERS = {
    {"threads", "consumeThreadMin", 1L},
    {"max_threads", "consumeThreadMax", 1L},
    {"batch_size", "consumeMessageBatchMaxSize", 1L},
    {"pull_batch_size", "pullBatchSize", 1L},
    {"pull_interval", "pullInterval", 1L},
    {"consume_timeout", "consumeTimeout", 60_000L},
    {"max_retries", "maxReconsumeTimes", 1L},
    {"suspend_time", "suspendCurrentQueueTimeMillis", 1L},
    {"queue_max_messages", "pullThresholdForQueue", 1L},
    {"queue_max_size", "pullThresholdSizeForQueue", MIB},
    {"topic_max_messages", "pullThresholdForTopic", 1L},
    {"topic_max_size", "pullThresholdSizeForTopic", MIB},
    {"max_span", "consumeConcurrentlyMaxSpan", 1L},
    {"heartbeat_interval", "heartbeatBrokerInterval", 1L},
    {"persist_interval", "persistConsumerOffsetInterval", 1L},
    {"route_interval", "pollNameServerInterval", 1L},
    {"shutdown_wait", "awaitTerminationMillisWhenShutdown", 1L},
    {"invisible_time", "popInvisibleTime", 1L},
    {"post_subscription", "postSubscriptionWhenPull", 1L},
    {"auto_commit", "autoCommit", 1L},
    {"namespace", "namespace", 1L},
  };

  /** Settings that the client reads once, when the first consumer of a process starts. */
  private static final String[][] PROPERTIES = {
    {"rebalance_interval", "rocketmq.client.rebalance.waitInterval"},
    {"lock_interval", "rocketmq.client.rebalance.lockInterval"},
  };

  private Setup() {}

  static void beforeLoading() {
    String level = System.getenv().getOrDefault("HOTFIRE_CLIENT_LOG", "OFF");
    System.setProperty("rocketmq.client.logLevel", level);
    System.setProperty("rocketmq.client.log.loadconfig", "false");
    // A client without a name server would ask a host on the internet for one.
    System.setProperty("rocketmq.namesrv.domain", "localhost:1");
    String offsets = System.getenv("HOTFIRE_OFFSETS_DIR");
    if (offsets != null) {
      System.setProperty("rocketmq.client.localOffsetStoreDir", offsets);
    }
  }

  static Json hello() {
    List<String> capabilities = words("broadcasting orderly_listener expiry ack_index");
    capabilities.addAll(words("delay_level ask_suspend return_null throw mutate subscribe"));
    capabilities.addAll(words("unsubscribe suspend shared_process restart_in_process"));
    capabilities.add("instance_name");
    if (find("org.apache.rocketmq.common.compression.Lz4Compressor") != null) {
      capabilities.addAll(words("lz4 zstd"));
    }
    if (setter(DefaultMQPushConsumer.class, "clientRebalance") != null) {
      capabilities.add("pop");
    }
    if (find(ACL + "AclClientRPCHook") != null) {
      capabilities.add("acl");
    }
    List<String> settable = words("start_from start_lookback rebalance_interval lock_interval");
    settable.add("producer");
    for (Object[] row : SETTERS) {
      if (setter(DefaultMQPushConsumer.class, (String) row[1]) != null) {
        settable.add((String) row[0]);
      }
    }
    if (Poller.isAvailable()) {
      capabilities.add("pull");
      settable.add("auto_commit");
    }
    Json fixed = new Json().with("shutdown_wait", 0);
    fixed.with("topic_max_messages", "unset").with("topic_max_size", "unset");
    fixed.fields.keySet().removeAll(settable);
    String version = DefaultMQPushConsumer.class.getPackage().getImplementationVersion();
    version = version == null ? MQVersion.getVersionDesc(MQVersion.CURRENT_VERSION) : version;
    return new Json()
        .with("type", "hello")
        .with("format", 1)
        .with("client", "Java client " + version)
        .with("clock", "preload")
        .with("capabilities", capabilities)
        .with("settable", settable)
        .with("fixed", fixed.fields);
  }

  static DefaultMQPushConsumer consumer(Json start) throws Throwable {
    DefaultMQPushConsumer consumer =
        new DefaultMQPushConsumer(
            start.text("group"), signer(start), new AllocateMessageQueueAveragely());
    configure(consumer, start);
    for (Map.Entry<String, Object> topic : start.object("subscriptions").fields.entrySet()) {
      consumer.subscribe(topic.getKey(), topic.getValue().toString());
    }
    return consumer;
  }

  /** Gives a consumer of either class those of the settings that it has a setter for. */
  static void configure(ClientConfig consumer, Json start) throws Throwable {
    Json settings = start.object("settings");
    consumer.setNamesrvAddr(String.join(";", start.texts("name_servers")));
    consumer.setVipChannelEnabled(false);
    if (start.has("instance")) {
      consumer.setInstanceName(start.text("instance"));
    }
    set(consumer, "messageModel", settings.text("mode").toUpperCase(Locale.ROOT));
    String from = settings.text("start_from").toUpperCase(Locale.ROOT);
    String suffix = from.equals("TIMESTAMP") ? "" : "_OFFSET";
    set(consumer, "consumeFromWhere", "CONSUME_FROM_" + from + suffix);
    Date since = new Date(System.currentTimeMillis() - settings.number("start_lookback"));
    set(consumer, "consumeTimestamp", new SimpleDateFormat("yyyyMMddHHmmss").format(since));
    for (Object[] row : SETTERS) {
      Object value = settings.get((String) row[0]);
      if (value instanceof Number) {
        value = ((Number) value).longValue() / (Long) row[2];
      }
      if (value != null && setter(consumer.getClass(), (String) row[1]) != null) {
        set(consumer, (String) row[1], value.toString());
      }
    }
    if ("pop".equals(settings.text("style"))) {
      set(consumer, "clientRebalance", "false");
      set(consumer, "popThresholdForQueue", Long.toString(settings.number("queue_max_messages")));
      set(consumer, "popBatchNums", Long.toString(Math.min(settings.number("pull_batch_size"), 32)));
    }
    for (Map.Entry<String, Object> own : start.object("vendor").fields.entrySet()) {
      set(consumer, own.getKey(), own.getValue().toString());
    }
  }

  /** Starts a producer in the consumer's client instance, which keeps the timers of its first user. */
  static DefaultMQProducer producerBeside(ClientConfig consumer, Json start) throws Throwable {
    DefaultMQProducer producer = new DefaultMQProducer(start.text("group") + "_out", signer(start));
    producer.resetClientConfig(consumer);
    producer.start();
    return producer;
  }

  static synchronized void setProperties(Json settings) {
    for (String[] row : PROPERTIES) {
      String value = Long.toString(settings.number(row[0]));
      String earlier = System.setProperty(row[1], value);
      if (earlier != null && !earlier.equals(value)) {
        throw new AssertionError("consumers in one JVM cannot differ in " + row[0]);
      }
    }
  }

  static RPCHook signer(Json start) throws ReflectiveOperationException {
    if (!start.has("credentials")) {
      return null;
    }
    Json keys = start.object("credentials");
    Class<?> session = Class.forName(ACL + "SessionCredentials");
    Object credentials =
        session
            .getConstructor(String.class, String.class)
            .newInstance(keys.text("access_key"), keys.text("secret_key"));
    return (RPCHook)
        Class.forName(ACL + "AclClientRPCHook").getConstructor(session).newInstance(credentials);
  }

  private static void set(Object consumer, String property, String text) throws Throwable {
    Method setter = setter(consumer.getClass(), property);
    if (setter == null) {
      String type = consumer.getClass().getSimpleName();
      throw new NoSuchMethodException(type + " has no setter for " + property);
    }
    try {
      setter.invoke(consumer, convert(text, setter.getParameterTypes()[0]));
    } catch (InvocationTargetException refusal) {
      throw refusal.getCause();
    }
  }

  private static Object convert(String text, Class<?> type) throws ReflectiveOperationException {
    if (type == String.class) {
      return text;
    }
    Class<?> boxed = java.lang.invoke.MethodType.methodType(type).wrap().returnType();
    return boxed.getMethod("valueOf", String.class).invoke(null, text);
  }

  private static Method setter(Class<?> type, String property) {
    for (Method method : type.getMethods()) {
      if (method.getParameterCount() == 1 && method.getName().equalsIgnoreCase("set" + property)) {
        return method;
      }
    }
    return null;
  }

  static Class<?> find(String name) {
    try {
      return Class.forName(name, false, Driver.class.getClassLoader());
    } catch (ClassNotFoundException | LinkageError absent) {
      return null;
    }
  }

  static List<String> words(String text) {
    return new ArrayList<>(Arrays.asList(text.split(" ")));
  }
}
