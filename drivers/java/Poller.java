import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.RPCHook;

/**
 * An application on a DefaultLitePullConsumer: it polls, and seeks back to whatever fails. Older
 * releases lack that class, so its methods are looked up.
 */
final class Poller {
  private static final String TYPE = "org.apache.rocketmq.client.consumer.DefaultLitePullConsumer";
  private static final long POLL_MS = 1000;

  private final ClientConfig consumer;
  private final Json settings;
  private final Function<List<MessageExt>, Json> listener;
  private final Set<String> topics = new TreeSet<>();
  private final Thread thread = new Thread(this::keepPolling, "poller");
  /** The client's own monitor is unfair, so a loop of polls would keep commands waiting. */
  private final Lock turn = new ReentrantLock(true);
  private volatile boolean stopping;

  Poller(Json start, Function<List<MessageExt>, Json> listener) throws Throwable {
    this.listener = listener;
    settings = start.object("settings");
    consumer =
        (ClientConfig)
            Class.forName(TYPE)
                .getConstructor(String.class, RPCHook.class)
                .newInstance(start.text("group"), Setup.signer(start));
    Setup.configure(consumer, start);
    for (String topic : start.object("subscriptions").fields.keySet()) {
      subscribe(topic, start.object("subscriptions").text(topic));
    }
  }

  ClientConfig config() {
    return consumer;
  }

  void start() throws Throwable {
    call(consumer, "start");
    thread.start();
  }

  /** Before 4.7, a message does not name the broker that a seek needs. */
  static boolean isAvailable() {
    return Setup.find(TYPE) != null && method(MessageExt.class, "getBrokerName") != null;
  }

  void obey(Json command) throws Throwable {
    String type = command.text("type");
    if (type.equals("stop")) {
      stop(settings.has("shutdown_wait") ? settings.number("shutdown_wait") : 0);
      return;
    }
    turn.lock();
    try {
      if (type.equals("subscribe")) {
        subscribe(command.text("topic"), command.text("tags"));
      } else if (type.equals("unsubscribe")) {
        topics.remove(command.text("topic"));
        call(consumer, "unsubscribe", command.text("topic"));
      } else {
        for (String topic : topics) {
          Object queues = call(consumer, "fetchMessageQueues", topic);
          call(consumer, type.equals("suspend") ? "pause" : "resume", queues);
        }
      }
    } finally {
      turn.unlock();
    }
  }

  void stop(long patienceMs) throws Throwable {
    stopping = true;
    if (patienceMs > 0) {
      thread.join(patienceMs);
    }
    call(consumer, "shutdown");
  }

  private void subscribe(String topic, String tags) throws Throwable {
    call(consumer, "subscribe", topic, tags);
    topics.add(topic);
  }

  private void keepPolling() {
    try {
      while (!stopping) {
        List<MessageExt> batch = poll();
        if (!batch.isEmpty() && !stopping) {
          work(batch);
        }
      }
    } catch (Throwable failure) {
      // A consumer that is shut down refuses every call.
      if (!stopping) {
        Driver.broken(failure);
      }
    }
  }

  @SuppressWarnings("unchecked")
  private List<MessageExt> poll() throws Throwable {
    turn.lock();
    try {
      return (List<MessageExt>) call(consumer, "poll", POLL_MS);
    } finally {
      turn.unlock();
    }
  }

  private void work(List<MessageExt> batch) throws Throwable {
    MessageExt first = batch.get(0);
    String broker = (String) call(first, "getBrokerName");
    MessageQueue queue = new MessageQueue(first.getTopic(), broker, first.getQueueId());
    Json outcome = listener.apply(batch);
    long acknowledged = outcome.has("ack_index") ? outcome.number("ack_index") + 1 : batch.size();
    long succeeded = outcome.text("result").equals("success") ? acknowledged : 0;
    if (succeeded < batch.size()) {
      boolean hasSought = false;
      while (!hasSought && !stopping) {
        hasSought = seek(queue, batch.get((int) succeeded).getQueueOffset());
        Thread.sleep(settings.number("suspend_time"));
      }
    } else if (Boolean.FALSE.equals(settings.get("auto_commit"))) {
      call(consumer, "commitSync");
    }
  }

  /** Says whether polling can go on. A seek asks the broker, and so can fail. */
  private boolean seek(MessageQueue queue, long offset) throws Throwable {
    try {
      call(consumer, "seek", queue, offset);
      return true;
    } catch (MQClientException refusal) {
      String cause = String.valueOf(refusal.getMessage());
      if (cause.contains("Seek offset illegal")) {
        return seekToBegin(queue);
      }
      return cause.contains("not in assigned list");
    }
  }

  /** Retention has deleted the record that failed. */
  private boolean seekToBegin(MessageQueue queue) throws Throwable {
    try {
      call(consumer, "seekToBegin", queue);
      return true;
    } catch (MQClientException refusal) {
      return false;
    }
  }

  private static Object call(Object target, String name, Object... arguments) throws Throwable {
    try {
      return method(target.getClass(), name, arguments).invoke(target, arguments);
    } catch (InvocationTargetException refusal) {
      throw refusal.getCause();
    }
  }

  private static Method method(Class<?> type, String name, Object... arguments) {
    for (Method method : type.getMethods()) {
      Class<?>[] parameters = method.getParameterTypes();
      boolean fits = method.getName().equals(name) && parameters.length == arguments.length;
      for (int index = 0; fits && index < arguments.length; index++) {
        fits = parameters[index].isPrimitive() || parameters[index].isInstance(arguments[index]);
      }
      if (fits) {
        return method;
      }
    }
    return null;
  }
}
