import java.io.DataInputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyRemotingClient;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.RemotingSerializable;

/**
 * Runs the client's network and JSON code once, against a socket of this process, so that its
 * first real request does not time out on a fast clock.
 */
final class WarmUp {
  private static final long PATIENCE_MS = 3_600_000;
  private static final String BODIES =
      "route.TopicRouteData route.BrokerData route.QueueData heartbeat.HeartbeatData"
          + " heartbeat.ConsumerData heartbeat.SubscriptionData";

  private WarmUp() {}

  /** A rehearsal also starts a consumer, to load the classes that the build archives. */
  static void run(boolean rehearsal) throws Throwable {
    try (ServerSocket server = new ServerSocket(0, 4, InetAddress.getLoopbackAddress())) {
      new Thread(() -> refuseAll(server)).start();
      String address = "127.0.0.1:" + server.getLocalPort();
      NettyClientConfig config = new NettyClientConfig();
      config.setConnectTimeoutMillis((int) PATIENCE_MS);
      NettyRemotingClient client = new NettyRemotingClient(config);
      client.start();
      RemotingCommand request = RemotingCommand.createRequestCommand(105, null);
      request.addExtField("topic", "warm-up");
      client.invokeSync(address, request, PATIENCE_MS);
      client.shutdown();
      encodeBodies();
      // Starting it would read the JVM properties that the first `start` has yet to set.
      DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("warm-up");
      consumer.subscribe("warm-up", "*");
      if (rehearsal) {
        Setup.hello().toString();
        consumer.setNamesrvAddr(address);
        consumer.registerMessageListener((MessageListenerConcurrently) (batch, context) -> null);
        consumer.start();
      }
    }
  }

  private static void encodeBodies() throws ReflectiveOperationException {
    for (String name : Setup.words(BODIES)) {
      for (String module : Setup.words("remoting common")) {
        Class<?> body = Setup.find("org.apache.rocketmq." + module + ".protocol." + name);
        if (body != null) {
          byte[] encoded = RemotingSerializable.encode(body.getConstructor().newInstance());
          RemotingSerializable.decode(encoded, body);
        }
      }
    }
  }

  private static void refuseAll(ServerSocket server) {
    while (!server.isClosed()) {
      try (Socket socket = server.accept()) {
        DataInputStream input = new DataInputStream(socket.getInputStream());
        while (true) {
          byte[] frame = new byte[input.readInt()];
          input.readFully(frame);
          RemotingCommand reply = RemotingCommand.createResponseCommand(17, "no such topic");
          reply.setOpaque(RemotingCommand.decode(ByteBuffer.wrap(frame)).getOpaque());
          socket.getOutputStream().write(reply.encode().array());
        }
      } catch (Exception closed) {
        continue;
      }
    }
  }
}
