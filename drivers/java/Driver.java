import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.Socket;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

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
      String mode = arguments.length > 0 ? arguments[0] : "once";
      WarmUp.run(mode.equals("rehearse"));
      Reuse reuse = mode.equals("reuse") ? new Reuse() : null;
      for (boolean serving = !mode.equals("rehearse"); serving; MEMBERS.clear()) {
        serve(System.getenv("HOTFIRE_DRIVER_ADDR").split(":"), reuse != null);
        serving = reuse != null && reuse.cleanUp(MEMBERS.values());
      }
    } catch (Throwable failure) {
      broken(failure);
    }
    // Shutdown hooks and the client's threads must not outlast the conversation.
    Runtime.getRuntime().halt(0);
  }

  private static void serve(String[] address, boolean reusable) throws IOException {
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
      // An exit cuts a call off, which no clean-up can do.
      if (!reusable || !CALLS.isEmpty()) {
        Runtime.getRuntime().halt(0);
      }
    }
  }

  /** Numbers a listener call, whose outcome will complete `pending`. */
  static long openCall(CompletableFuture<Json> pending) {
    long call = LAST_CALL.incrementAndGet();
    CALLS.put(call, pending);
    return call;
  }

  static synchronized void send(Json report) {
    try {
      harness.write((report + "\n").getBytes(UTF_8));
    } catch (IOException closed) {
      Runtime.getRuntime().halt(0);
    }
  }

  static void broken(Throwable failure) {
    failure.printStackTrace();
    if (harness != null) {
      send(new Json().with("type", "broken").with("reason", failure.toString()));
    }
    Runtime.getRuntime().halt(1);
  }
}
