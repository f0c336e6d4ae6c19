package billing;

import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;

/** Writes one invoice for each order. `billing.mistake` plants one of three common bugs. */
@Service
@RocketMQMessageListener(topic = "orders", consumerGroup = "billing")
class OrderListener implements RocketMQListener<String> {
    enum Mistake { NONE, ACKS_EARLY, SWALLOWS_FAILURES, BILLS_AGAIN }

    private static final String INSERT = "insert into invoices (order_id) select ?1";
    private static final String INSERT_ONCE =
            INSERT + " where not exists (select 1 from invoices where order_id = ?1)";

    private final JdbcTemplate database;
    private final Prices prices;
    private final Mistake mistake;
    private final Executor background = Executors.newFixedThreadPool(4);

    OrderListener(JdbcTemplate database, Prices prices, @Value("${billing.mistake}") Mistake mistake) {
        this.database = database;
        this.prices = prices;
        this.mistake = mistake;
    }

    @Override
    public void onMessage(String order) {
        switch (mistake) {
            case NONE -> bill(order, INSERT_ONCE);
            case BILLS_AGAIN -> bill(order, INSERT);
            case SWALLOWS_FAILURES -> tryToBill(order);
            case ACKS_EARLY -> background.execute(() -> {
                if (!tryToBill(order)) {
                    tryToBill(order);
                }
            });
        }
    }

    private boolean tryToBill(String order) {
        try {
            bill(order, INSERT_ONCE);
            return true;
        } catch (RuntimeException failure) {
            System.err.println(failure.getMessage());
            return false;
        }
    }

    private void bill(String order, String statement) {
        prices.check(order);
        database.update(statement, order);
    }
}
