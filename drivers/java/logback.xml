<configuration>
  <appender name="console" class="org.apache.rocketmq.logging.ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d{HH:mm:ss.SSS} %level %msg%n</pattern></encoder>
  </appender>
  <root level="${HOTFIRE_CLIENT_LOG:-OFF}"><appender-ref ref="console"/></root>
</configuration>
