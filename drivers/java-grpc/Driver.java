import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.java.misc.MetadataUtils;

/** Drives the consumers of rocketmq-client-java, from 5.0.5 on. See docs/drivers.md. */
public final class Driver {
  private static final String NETTY = "org.apache.rocketmq.shaded.io.grpc.netty.shaded.io.netty";
  private static final Gson GSON = new Gson();
  private static final Map<Long, CompletableFuture<JsonObject>> CALLS = new ConcurrentHashMap<>();
  private static final AtomicLong LAST_CALL = new AtomicLong();
  private static OutputStream harness;

  private Driver() {}

  public static void main(String[] arguments) {
    System.setProperty(
        "rocketmq.log.level", System.getenv().getOrDefault("HOTFIRE_CLIENT_LOG", "OFF"));
    // Netty's native transport times its waits in a way that hotfire's clocks do not reach.
    System.setProperty(NETTY + ".transport.noNative", "true");
    warmUp();
    // The build rehearses once, to record which classes are loaded.
    if (arguments.length > 0) {
      Runtime.getRuntime().halt(0);
    }
    String[] address = System.getenv("HOTFIRE_DRIVER_ADDR").split(":");
    try (Socket socket = new Socket(address[0], Integer.parseInt(address[1]))) {
      socket.setTcpNoDelay(true);
      harness = socket.getOutputStream();
      send(hello());
      serve(new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)));
    } catch (Throwable failure) {
      broken(failure);
    }
    // Shutdown hooks and the client's threads must not outlast the conversation.
    Runtime.getRuntime().halt(0);
  }

  /** Loads the client's classes, which would use up its first deadline, by a start that fails. */
  private static void warmUp() {
    try (ServerSocket own = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      ClientConfiguration unanswered =
          ClientConfiguration.newBuilder()
              .enableSsl(false)
              .setEndpoints("127.0.0.1:" + own.getLocalPort())
              .setRequestTimeout(Duration.ofMillis(100))
              .build();
      ClientServiceProvider.loadService()
          .newPushConsumerBuilder()
          .setClientConfiguration(unanswered)
          .setConsumerGroup("warm-up")
          .setSubscriptionExpressions(Collections.singletonMap("warm-up", FilterExpression.SUB_ALL))
          .setMessageListener(message -> null)
          .build();
    } catch (Exception expected) {
      GSON.toJson(hello());
    }
  }

  private static Map<String, Object> hello() {
    String capabilities =
        "simple orderly_listener ask_suspend return_null throw subscribe unsubscribe"
            + " shared_process restart_in_process acl";
    String settable = "threads topic_max_messages topic_max_size pull_batch_size invisible_time";
    Map<String, Object> hello = object("type", "hello", "format", 1, "clock", "preload");
    hello.put("client", "Java gRPC client " + MetadataUtils.getVersion());
    hello.put("capabilities", capabilities.split(" "));
    hello.put("settable", settable.split(" "));
    hello.put("fixed", object("protocol", "grpc", "batch_size", 1, "heartbeat_interval", 10_000));
    return hello;
  }

  private static void serve(BufferedReader lines) throws IOException {
    Map<String, Member> members = new HashMap<>();
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      JsonObject command = GSON.fromJson(line, JsonObject.class);
      if (command.get("type").getAsString().equals("outcome")) {
        CALLS.remove(command.get("call").getAsLong()).complete(command);
      } else {
        members.computeIfAbsent(command.get("consumer").getAsString(), Member::new).submit(command);
      }
    }
  }

  /** Keys and values in turn. */
  static Map<String, Object> object(Object... pairs) {
    Map<String, Object> fields = new HashMap<>();
    for (int index = 0; index < pairs.length; index += 2) {
      fields.put((String) pairs[index], pairs[index + 1]);
    }
    return fields;
  }

  /** Reports a listener call, and waits for its outcome. */
  static JsonObject deliver(String consumer, Object message) {
    CompletableFuture<JsonObject> pending = new CompletableFuture<>();
    long call = LAST_CALL.incrementAndGet();
    CALLS.put(call, pending);
    Object[] messages = {message};
    send(object("type", "delivery", "consumer", consumer, "call", call, "messages", messages));
    return pending.join();
  }

  static synchronized void send(Map<String, Object> report) {
    try {
      harness.write((GSON.toJson(report) + "\n").getBytes(UTF_8));
    } catch (IOException closed) {
      Runtime.getRuntime().halt(0);
    }
  }

  static void broken(Throwable failure) {
    failure.printStackTrace();
    if (harness != null) {
      send(object("type", "broken", "reason", failure.toString()));
    }
    Runtime.getRuntime().halt(1);
  }
}
