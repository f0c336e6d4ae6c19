import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.BitSet;
import java.util.Collections;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.regex.Pattern;
import org.jacoco.agent.AgentJar;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.analysis.IClassCoverage;
import org.jacoco.core.analysis.ICounter;
import org.jacoco.core.analysis.IMethodCoverage;
import org.jacoco.core.analysis.ISourceFileCoverage;
import org.jacoco.core.tools.ExecFileLoader;

/** `pack FOLDER` makes the agents' jars. `read FOLDER` prints which of the consumer's lines ran. */
public final class Lines {
  private static final Pattern PUSH_CONSUMER =
      Pattern.compile(
          "org/apache/rocketmq/client/(consumer/store/\\w+|consumer/rebalance/\\w+Averagely"
              + "|impl/consumer/(DefaultMQPushConsumerImpl|ConsumeMessage(Concurrently|Orderly)"
              + "Service|MessageQueueLock|ProcessQueue|Pull(APIWrapper|MessageService|Request)"
              + "|Rebalance(Impl|PushImpl|Service)))(\\$.*)?\\.class");

  /** The methods of those classes that serve POP, with the assignment by the broker that it needs. */
  private static final Pattern POP =
      Pattern.compile(
          ".*[pP]op([A-Z].*)?|ackAsync|getRebalanceResultFromBroker|updateMessageQueueAssignment");

  private Lines() {}

  public static void main(String[] arguments) throws IOException {
    if (arguments[0].equals("pack")) {
      pack(Paths.get(arguments[1]));
    } else {
      print(analyse(Paths.get(arguments[1])));
    }
  }

  private static void pack(Path folder) throws IOException {
    AgentJar.extractTo(folder.resolve("jacoco.jar").toFile());
    Manifest manifest = new Manifest();
    manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
    manifest.getMainAttributes().putValue("Premain-Class", Counters.class.getName());
    try (JarOutputStream jar =
        new JarOutputStream(Files.newOutputStream(folder.resolve("counters.jar")), manifest)) {
      jar.putNextEntry(new JarEntry("Counters.class"));
      Files.copy(folder.resolve("Counters.class"), jar);
    }
  }

  private static CoverageBuilder analyse(Path folder) throws IOException {
    ExecFileLoader counters = new ExecFileLoader();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder, "*.exec")) {
      for (Path file : files) {
        counters.load(file.toFile());
      }
    }
    CoverageBuilder coverage = new CoverageBuilder();
    Analyzer analyzer = new Analyzer(counters.getExecutionDataStore(), coverage);
    String classPath = new String(Files.readAllBytes(folder.resolve(Counters.CLASS_PATH)), UTF_8);
    for (String entry : classPath.split(File.pathSeparator)) {
      if (entry.endsWith(".jar")) {
        analyse(entry, analyzer);
      }
    }
    return coverage;
  }

  private static void analyse(String file, Analyzer analyzer) throws IOException {
    try (JarFile jar = new JarFile(file)) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        if (PUSH_CONSUMER.matcher(entry.getName()).matches()) {
          analyzer.analyzeClass(jar.getInputStream(entry), entry.getName());
        }
      }
    }
  }

  private static void print(CoverageBuilder coverage) {
    for (ISourceFileCoverage source : coverage.getSourceFiles()) {
      BitSet ofPop = linesOfPop(coverage, source.getName());
      for (int line = source.getFirstLine(); line <= source.getLastLine(); line++) {
        int status = source.getLine(line).getStatus();
        if (status != ICounter.EMPTY && !ofPop.get(line)) {
          System.out.println(source.getName() + " " + line + " " + (status != ICounter.NOT_COVERED));
        }
      }
    }
  }

  /** A method's lines include those of the anonymous classes within it. */
  private static BitSet linesOfPop(CoverageBuilder coverage, String source) {
    BitSet lines = new BitSet();
    for (IClassCoverage type : coverage.getClasses()) {
      for (IMethodCoverage method : type.getMethods()) {
        if (source.equals(type.getSourceFileName()) && POP.matcher(method.getName()).matches()) {
          lines.set(method.getFirstLine(), method.getLastLine() + 1);
        }
      }
    }
    return lines;
  }
}
