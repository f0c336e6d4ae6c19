import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.remoting.protocol.RemotingSerializable;

/** A JSON object, read and written by the library that the client brings. Null is absent. */
final class Json {
  final Map<String, Object> fields;

  Json() {
    this(new HashMap<String, Object>());
  }

  @SuppressWarnings("unchecked")
  private Json(Object fields) {
    this.fields = (Map<String, Object>) fields;
  }

  static Json parse(String line) {
    return new Json(RemotingSerializable.fromJson(line, HashMap.class));
  }

  Json with(String name, Object value) {
    if (value != null) {
      fields.put(name, value);
    }
    return this;
  }

  Object get(String name) {
    return fields.get(name);
  }

  boolean has(String name) {
    return get(name) != null;
  }

  String text(String name) {
    return (String) get(name);
  }

  long number(String name) {
    return ((Number) get(name)).longValue();
  }

  Json object(String name) {
    return new Json(get(name));
  }

  @SuppressWarnings("unchecked")
  List<String> texts(String name) {
    return (List<String>) get(name);
  }

  @Override
  public String toString() {
    return RemotingSerializable.toJson(fields, false);
  }
}
