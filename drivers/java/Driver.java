import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.text.SimpleDateFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.common.MQVersion;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyRemotingClient;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.RemotingSerializable;

/** Drives DefaultMQPushConsumer, of any release from 4.1.0 on. See docs/drivers.md. */
public final class Driver {
  private static final Map<String, Member> MEMBERS = new HashMap<>();
  private static final Map<Long, CompletableFuture<Json>> CALLS = new ConcurrentHashMap<>();
  private static final AtomicLong LAST_CALL = new AtomicLong();
  private static OutputStream harness;

  private Driver() {}

  public static void main(String[] arguments) {
    try {
      Setup.beforeLoading();
      WarmUp.run(arguments.length > 0);
      if (arguments.length == 0) {
        serve(System.getenv("HOTFIRE_DRIVER_ADDR").split(":"));
      }
    } catch (Throwable failure) {
      broken(failure);
    }
    // Shutdown hooks and the client's threads must not outlast the conversation.
    Runtime.getRuntime().halt(0);
  }

  private static void serve(String[] address) throws IOException {
    try (Socket socket = new Socket(address[0], Integer.parseInt(address[1]))) {
      socket.setTcpNoDelay(true);
      harness = socket.getOutputStream();
      send(Setup.hello());
      BufferedReader lines =
          new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        Json command = Json.parse(line);
        if (command.text("type").equals("outcome")) {
          CALLS.remove(command.number("call")).complete(command);
        } else {
          MEMBERS.computeIfAbsent(command.text("consumer"), Member::new).submit(command);
        }
      }
    }
  }

  private static synchronized void send(Json report) {
    try {
      harness.write((report + "\n").getBytes(UTF_8));
    } catch (IOException closed) {
      Runtime.getRuntime().halt(0);
    }
  }

  private static void broken(Throwable failure) {
    failure.printStackTrace();
    if (harness != null) {
      send(new Json().with("type", "broken").with("reason", failure.toString()));
    }
    Runtime.getRuntime().halt(1);
  }

  /** One named consumer. Its commands run in order, beside the thread that reads outcomes. */
  static final class Member {
    private final String name;
    private final ExecutorService commands = Executors.newSingleThreadExecutor();
    private DefaultMQPushConsumer consumer;
    private List<String> properties;

    Member(String name) {
      this.name = name;
    }

    void submit(Json command) {
      commands.execute(
          () -> {
            try {
              obey(command);
              send(report("done"));
            } catch (ReflectiveOperationException | AssertionError failure) {
              broken(failure);
            } catch (Throwable refusal) {
              send(report("refused").with("reason", refusal.toString()));
            }
          });
    }

    private Json report(String type) {
      return new Json().with("type", type).with("consumer", name);
    }

    private void obey(Json command) throws Throwable {
      switch (command.text("type")) {
        case "start":
          start(command);
          break;
        case "subscribe":
          consumer.subscribe(command.text("topic"), command.text("tags"));
          break;
        case "unsubscribe":
          consumer.unsubscribe(command.text("topic"));
          break;
        case "suspend":
          consumer.suspend();
          break;
        case "resume":
          consumer.resume();
          break;
        case "stop":
          consumer.shutdown();
          break;
        default:
          throw new AssertionError("unknown command " + command);
      }
    }

    private void start(Json start) throws Throwable {
      properties = start.texts("report_properties");
      consumer = Setup.consumer(start);
      if (Boolean.TRUE.equals(start.object("settings").get("orderly"))) {
        consumer.registerMessageListener((MessageListenerOrderly) this::inOrder);
      } else {
        consumer.registerMessageListener((MessageListenerConcurrently) this::concurrently);
      }
      consumer.start();
    }

    private ConsumeConcurrentlyStatus concurrently(
        List<MessageExt> batch, ConsumeConcurrentlyContext context) {
      Json outcome = deliver(batch);
      if (outcome.has("ack_index")) {
        context.setAckIndex((int) outcome.number("ack_index"));
      }
      if (outcome.has("delay_level")) {
        context.setDelayLevelWhenNextConsume((int) outcome.number("delay_level"));
      }
      return status(
          outcome,
          ConsumeConcurrentlyStatus.CONSUME_SUCCESS,
          ConsumeConcurrentlyStatus.RECONSUME_LATER);
    }

    private ConsumeOrderlyStatus inOrder(List<MessageExt> batch, ConsumeOrderlyContext context) {
      Json outcome = deliver(batch);
      if (outcome.has("suspend_ms")) {
        context.setSuspendCurrentQueueTimeMillis(outcome.number("suspend_ms"));
      }
      return status(
          outcome, ConsumeOrderlyStatus.SUCCESS, ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
    }

    private static <T> T status(Json outcome, T success, T failure) {
      switch (outcome.text("result")) {
        case "success":
          return success;
        case "null":
          return null;
        case "throw":
          throw new IllegalStateException("the scenario makes this listener throw");
        default:
          return failure;
      }
    }

    private Json deliver(List<MessageExt> batch) {
      long call = LAST_CALL.incrementAndGet();
      CompletableFuture<Json> pending = new CompletableFuture<>();
      CALLS.put(call, pending);
      List<Object> messages = new ArrayList<>();
      for (MessageExt message : batch) {
        messages.add(describe(message).fields);
      }
      send(report("delivery").with("call", call).with("messages", messages));
      Json outcome = await(call, pending);
      for (MessageExt message : batch) {
        mutate(message, outcome.text("mutate"));
      }
      return outcome;
    }

    private Json await(long call, CompletableFuture<Json> pending) {
      while (true) {
        try {
          return pending.get();
        } catch (InterruptedException interrupt) {
          send(report("interrupted").with("call", call));
        } catch (ExecutionException impossible) {
          broken(impossible);
        }
      }
    }

    private Json describe(MessageExt message) {
      Json reported = new Json();
      for (String property : properties) {
        reported.with(property, message.getProperty(property));
      }
      byte[] body = message.getBody() == null ? new byte[0] : message.getBody();
      CRC32 crc = new CRC32();
      crc.update(body);
      return new Json()
          .with("topic", message.getTopic())
          .with("queue_id", message.getQueueId())
          .with("queue_offset", message.getQueueOffset())
          .with("commit_log_offset", message.getCommitLogOffset())
          .with("reconsume_times", message.getReconsumeTimes())
          .with("tag", message.getTags())
          .with("keys", message.getKeys() == null ? null : message.getKeys().split(" "))
          .with("properties", reported.fields)
          .with("body_length", body.length)
          .with("body_crc32", crc.getValue());
    }

    private void mutate(MessageExt message, String part) {
      if ("body".equals(part)) {
        message.setBody("mutated".getBytes(UTF_8));
      } else if ("topic".equals(part)) {
        message.setTopic("mutated");
      } else if ("properties".equals(part)) {
        for (String property : properties.subList(1, properties.size())) {
          message.getProperties().replace(property, "mutated");
        }
      }
    }
  }

  /** What this release can be told, and how. Setters come, go and move, so they are looked up. */
  static final class Setup {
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
      {"post_subscription", "postSubscriptionWhenPull", 1L},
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
      if (find(ACL + "AclClientRPCHook") != null) {
        capabilities.add("acl");
      }
      List<String> settable = words("start_from start_lookback rebalance_interval lock_interval");
      for (Object[] row : SETTERS) {
        if (setter((String) row[1]) != null) {
          settable.add((String) row[0]);
        }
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
      Json settings = start.object("settings");
      setProperties(settings);
      DefaultMQPushConsumer consumer =
          new DefaultMQPushConsumer(
              start.text("group"), signer(start), new AllocateMessageQueueAveragely());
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
      consumer.setConsumeTimestamp(new SimpleDateFormat("yyyyMMddHHmmss").format(since));
      for (Object[] row : SETTERS) {
        Object value = settings.get((String) row[0]);
        if (value instanceof Number) {
          value = ((Number) value).longValue() / (Long) row[2];
        }
        if (value != null && setter((String) row[1]) != null) {
          set(consumer, (String) row[1], value.toString());
        }
      }
      for (Map.Entry<String, Object> own : start.object("vendor").fields.entrySet()) {
        set(consumer, own.getKey(), own.getValue().toString());
      }
      for (Map.Entry<String, Object> topic : start.object("subscriptions").fields.entrySet()) {
        consumer.subscribe(topic.getKey(), topic.getValue().toString());
      }
      return consumer;
    }

    private static synchronized void setProperties(Json settings) {
      for (String[] row : PROPERTIES) {
        String value = Long.toString(settings.number(row[0]));
        String earlier = System.setProperty(row[1], value);
        if (earlier != null && !earlier.equals(value)) {
          throw new AssertionError("consumers in one JVM cannot differ in " + row[0]);
        }
      }
    }

    private static RPCHook signer(Json start) throws ReflectiveOperationException {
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
      Method setter = setter(property);
      if (setter == null) {
        throw new NoSuchMethodException("DefaultMQPushConsumer has no setter for " + property);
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

    private static Method setter(String property) {
      for (Method method : DefaultMQPushConsumer.class.getMethods()) {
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

  /**
   * Runs the client's network and JSON code once, against a socket of this process, so that its
   * first real request does not time out on a fast clock.
   */
  static final class WarmUp {
    private static final long PATIENCE_MS = 3_600_000;
    private static final String BODIES =
        "route.TopicRouteData route.BrokerData route.QueueData heartbeat.HeartbeatData"
            + " heartbeat.ConsumerData heartbeat.SubscriptionData";

    private WarmUp() {}

    /** A rehearsal also starts a consumer, to load the classes that the build archives. */
    static void run(boolean rehearsal) throws Throwable {
      try (ServerSocket server = new ServerSocket(0, 4, InetAddress.getLoopbackAddress())) {
        new Thread(() -> refuseAll(server)).start();
        String address = "127.0.0.1:" + server.getLocalPort();
        NettyClientConfig config = new NettyClientConfig();
        config.setConnectTimeoutMillis((int) PATIENCE_MS);
        NettyRemotingClient client = new NettyRemotingClient(config);
        client.start();
        RemotingCommand request = RemotingCommand.createRequestCommand(105, null);
        request.addExtField("topic", "warm-up");
        client.invokeSync(address, request, PATIENCE_MS);
        client.shutdown();
        encodeBodies();
        // Starting it would read the JVM properties that the first `start` has yet to set.
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("warm-up");
        consumer.subscribe("warm-up", "*");
        if (rehearsal) {
          Setup.hello().toString();
          consumer.setNamesrvAddr(address);
          consumer.registerMessageListener((MessageListenerConcurrently) (batch, context) -> null);
          consumer.start();
        }
      }
    }

    private static void encodeBodies() throws ReflectiveOperationException {
      for (String name : Setup.words(BODIES)) {
        for (String module : Setup.words("remoting common")) {
          Class<?> body = Setup.find("org.apache.rocketmq." + module + ".protocol." + name);
          if (body != null) {
            byte[] encoded = RemotingSerializable.encode(body.getConstructor().newInstance());
            RemotingSerializable.decode(encoded, body);
          }
        }
      }
    }

    private static void refuseAll(ServerSocket server) {
      while (!server.isClosed()) {
        try (Socket socket = server.accept()) {
          DataInputStream input = new DataInputStream(socket.getInputStream());
          while (true) {
            byte[] frame = new byte[input.readInt()];
            input.readFully(frame);
            RemotingCommand reply = RemotingCommand.createResponseCommand(17, "no such topic");
            reply.setOpaque(RemotingCommand.decode(ByteBuffer.wrap(frame)).getOpaque());
            socket.getOutputStream().write(reply.encode().array());
          }
        } catch (Exception closed) {
          continue;
        }
      }
    }
  }

  /** A JSON object, read and written by the library that the client brings. Null is absent. */
  static final class Json {
    final Map<String, Object> fields;

    Json() {
      this(new HashMap<String, Object>());
    }

    @SuppressWarnings("unchecked")
    private Json(Object fields) {
      this.fields = (Map<String, Object>) fields;
    }

    static Json parse(String line) {
      return new Json(RemotingSerializable.fromJson(line, HashMap.class));
    }

    Json with(String name, Object value) {
      if (value != null) {
        fields.put(name, value);
      }
      return this;
    }

    Object get(String name) {
      return fields.get(name);
    }

    boolean has(String name) {
      return get(name) != null;
    }

    String text(String name) {
      return (String) get(name);
    }

    long number(String name) {
      return ((Number) get(name)).longValue();
    }

    Json object(String name) {
      return new Json(get(name));
    }

    @SuppressWarnings("unchecked")
    List<String> texts(String name) {
      return (List<String>) get(name);
    }

    @Override
    public String toString() {
      return RemotingSerializable.toJson(fields, false);
    }
  }
}
