import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.UUID;

/** An agent that writes JaCoCo's counters every few seconds, since a kill gives no warning. */
public final class Counters {
  static final String CLASS_PATH = "class-path";
  private static final long PERIOD_MS = 3000;

  private Counters() {}

  public static void premain(String ignored) {
    String folder = System.getenv("HOTFIRE_COVERAGE_DIR");
    if (folder != null) {
      Thread writer = new Thread(() -> keepWriting(Paths.get(folder)), "counters");
      writer.setDaemon(true);
      writer.start();
    }
  }

  private static void keepWriting(Path folder) {
    String own = UUID.randomUUID().toString();
    Path draft = folder.resolve(own + ".draft");
    try {
      publish(System.getProperty("java.class.path").getBytes(UTF_8), draft, CLASS_PATH);
      Object agent = Class.forName("org.jacoco.agent.rt.RT").getMethod("getAgent").invoke(null);
      Method counters =
          Class.forName("org.jacoco.agent.rt.IAgent").getMethod("getExecutionData", boolean.class);
      while (true) {
        Thread.sleep(PERIOD_MS);
        publish((byte[]) counters.invoke(agent, false), draft, own + ".exec");
      }
    } catch (IOException | ReflectiveOperationException | InterruptedException failure) {
      failure.printStackTrace();
    }
  }

  private static void publish(byte[] bytes, Path draft, String name) throws IOException {
    Files.move(Files.write(draft, bytes), draft.resolveSibling(name), ATOMIC_MOVE);
  }
}
