import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * With `CLASS=FILE`, loads that file in the class's place. With `FILE` alone, prints each
 * `CLASS:LINE` that the file lists when a consumer first reaches it, which ends up in the log of
 * the scenario.
 */
public final class Agent {
  private static final String CONSUMER =
      "org/apache/rocketmq/client/impl/consumer/DefaultMQPushConsumerImpl";
  private static final Set<String> REACHED = ConcurrentHashMap.newKeySet();

  private Agent() {}

  public static void premain(String argument, Instrumentation jvm) throws IOException {
    String[] parts = argument.split("=", 2);
    BiFunction<String, byte[], byte[]> change;
    if (parts.length == 2) {
      byte[] mutant = Files.readAllBytes(Path.of(parts[1]));
      change = (name, bytes) -> name.equals(parts[0]) ? mutant : null;
    } else {
      Set<String> lines = Set.copyOf(Files.readAllLines(Path.of(argument)));
      change = (name, bytes) -> name.contains("/consumer/") ? watched(name, bytes, lines) : null;
    }
    jvm.addTransformer(
        new ClassFileTransformer() {
          @Override
          public byte[] transform(
              ClassLoader loader, String name, Class<?> old, ProtectionDomain in, byte[] bytes) {
            return name == null ? null : change.apply(name, bytes);
          }
        });
  }

  /** An empty place says that a consumer is being made. */
  public static void reach(String place) {
    if (place.isEmpty()) {
      REACHED.clear();
    } else if (REACHED.add(place)) {
      System.err.println("reached " + place);
    }
  }

  private static byte[] watched(String type, byte[] bytes, Set<String> lines) {
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    ClassVisitor visitor =
        new ClassVisitor(Opcodes.ASM9, writer) {
          @Override
          public MethodVisitor visitMethod(int a, String name, String d, String s, String[] e) {
            boolean isBirth = type.equals(CONSUMER) && name.equals("<init>");
            return new Watcher(super.visitMethod(a, name, d, s, e), type, lines, isBirth);
          }
        };
    new ClassReader(bytes).accept(visitor, 0);
    return writer.toByteArray();
  }

  /** Reports a line before its first load or jump, since no code may precede its frame. */
  private static final class Watcher extends MethodVisitor {
    private final String type;
    private final Set<String> lines;
    private String pending;

    Watcher(MethodVisitor next, String type, Set<String> lines, boolean isBirth) {
      super(Opcodes.ASM9, next);
      this.type = type;
      this.lines = lines;
      pending = isBirth ? "" : null;
    }

    @Override
    public void visitLineNumber(int line, Label start) {
      super.visitLineNumber(line, start);
      pending = lines.contains(type + ":" + line) ? type + ":" + line : pending;
    }

    @Override
    public void visitVarInsn(int opcode, int variable) {
      report();
      super.visitVarInsn(opcode, variable);
    }

    @Override
    public void visitJumpInsn(int opcode, Label target) {
      report();
      super.visitJumpInsn(opcode, target);
    }

    @Override
    public void visitInsn(int opcode) {
      report();
      super.visitInsn(opcode);
    }

    private void report() {
      if (pending != null) {
        super.visitLdcInsn(pending);
        super.visitMethodInsn(Opcodes.INVOKESTATIC, "Agent", "reach", "(Ljava/lang/String;)V", false);
        pending = null;
      }
    }
  }
}
