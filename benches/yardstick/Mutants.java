import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.pitest.classinfo.ClassName;
import org.pitest.mutationtest.engine.MutationDetails;
import org.pitest.mutationtest.engine.gregor.GregorMutater;
import org.pitest.mutationtest.engine.gregor.config.Mutator;

/**
 * `FOLDER CLASS...` writes each of PIT's default mutants of those classes to FOLDER/N.class, and
 * prints N with its class, method, line and change.
 */
public final class Mutants {
  private Mutants() {}

  public static void main(String[] arguments) throws IOException {
    GregorMutater mutater = new GregorMutater(Mutants::bytes, any -> true, Mutator.newDefaults());
    int number = 0;
    for (String name : List.of(arguments).subList(1, arguments.length)) {
      for (MutationDetails it : mutater.findMutations(ClassName.fromString(name))) {
        Path file = Path.of(arguments[0], ++number + ".class");
        Files.write(file, mutater.getMutation(it.getId()).getBytes());
        String place = name + "\t" + it.getMethod() + "\t" + it.getLineNumber();
        System.out.println(number + "\t" + place + "\t" + it.getDescription());
      }
    }
  }

  private static Optional<byte[]> bytes(String name) {
    try (InputStream in = ClassLoader.getSystemResourceAsStream(name.replace('.', '/') + ".class")) {
      return in == null ? Optional.empty() : Optional.of(in.readAllBytes());
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
