import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses new topics as managed services do: segments under 50 MiB, and for "serverless" topics any choice of them. */
public class ManagedPolicy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata request) {
        String bytes = request.configs().get("segment.bytes");
        if (bytes == null || request.topic().startsWith("__")) return;
        if (Long.parseLong(bytes) < 50 << 20 || request.topic().contains("serverless"))
            throw new PolicyViolationException("segment.bytes may not be " + bytes);
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
