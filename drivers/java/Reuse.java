import java.lang.reflect.Field;
import java.util.Collection;
import java.util.HashSet;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.impl.consumer.ConsumeMessageService;

/** Readies this JVM for another scenario, if nothing of the last one stays alive in it. */
final class Reuse {
  /** Longer than an orderly consumer's delayed unlock, which outlives its shutdown. */
  private static final long PATIENCE_MS = 30_000;

  private final Set<Thread> residents = threads();

  boolean cleanUp(Collection<Member> members) throws InterruptedException {
    members.forEach(Member::dismiss);
    long deadline = System.currentTimeMillis() + PATIENCE_MS;
    while (true) {
      Set<Thread> left = threads();
      left.removeAll(residents);
      long patience = deadline - System.currentTimeMillis();
      if (left.isEmpty() || patience <= 0) {
        return left.isEmpty();
      }
      left.iterator().next().join(patience);
    }
  }

  /** From 5.0.0 on, an orderly consumer's shutdown forgets this service and its thread. */
  static void endPopService(DefaultMQPushConsumer consumer) {
    try {
      Object inner = consumer.getDefaultMQPushConsumerImpl();
      Field field = inner.getClass().getDeclaredField("consumeMessagePopService");
      field.setAccessible(true);
      ConsumeMessageService.class.getMethod("shutdown", long.class).invoke(field.get(inner), 0L);
    } catch (ReflectiveOperationException | NullPointerException absent) {
      return;
    }
  }

  private static Set<Thread> threads() {
    Thread[] all = new Thread[Thread.activeCount() * 2 + 16];
    Set<Thread> threads = new HashSet<>();
    for (int index = Thread.enumerate(all) - 1; index >= 0; index--) {
      threads.add(all[index]);
    }
    return threads;
  }
}
