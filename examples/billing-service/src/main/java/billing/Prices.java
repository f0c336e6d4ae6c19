package billing;

import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.springframework.stereotype.Component;

/** Stands for another service, which takes its time and fails now and then. */
@Component
class Prices {
    private final Set<String> asked = ConcurrentHashMap.newKeySet();

    void check(String order) {
        LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
        if (order.endsWith("7") && asked.add(order)) {
            throw new IllegalStateException("the price service timed out on " + order);
        }
    }
}
