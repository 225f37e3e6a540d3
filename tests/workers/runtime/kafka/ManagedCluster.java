import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Plug-ins that give Apache Kafka the rules of Confluent Cloud and of Amazon MSK. */
public class ManagedCluster {
    /** The end of a topic's name says whose rules hold. */
    public static class TopicPolicy implements CreateTopicPolicy {
        public void validate(RequestMetadata topic) {
            String segmentBytes = topic.configs().get("segment.bytes");
            if (segmentBytes == null) return;
            if (topic.topic().endsWith(".confluent") && Long.parseLong(segmentBytes) < 52_428_800)
                throw new PolicyViolationException("segment.bytes is under 52428800");
            if (topic.topic().endsWith(".serverless"))
                throw new InvalidConfigurationException("segment.bytes cannot be set");
        }

        public void configure(Map<String, ?> settings) {}

        public void close() {}
    }

    /** Takes the token `confluent` with its two extensions, or a URL that was signed for MSK. */
    public static class Logins implements AuthenticateCallbackHandler {
        public void handle(Callback[] callbacks) {
            for (Callback callback : callbacks) {
                if (callback instanceof OAuthBearerValidatorCallback login) checkToken(login);
                if (callback instanceof OAuthBearerExtensionsValidatorCallback login) checkExtensions(login);
            }
        }

        private void checkToken(OAuthBearerValidatorCallback login) {
            String token = login.tokenValue();
            if (token.equals("confluent") || isSignedForMsk(token)) login.token(new Token(token));
            else login.error("invalid_token", null, null);
        }

        private boolean isSignedForMsk(String token) {
            String url = new String(Base64.getUrlDecoder().decode(token));
            return url.startsWith("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect")
                && url.contains("X-Amz-Credential=made-up%2F")
                && url.contains("X-Amz-Signature=");
        }

        private void checkExtensions(OAuthBearerExtensionsValidatorCallback login) {
            Map<String, String> needed = Map.of("logicalCluster", "lkc-1", "identityPoolId", "pool-1");
            if (login.token().value().equals("confluent") && !needed.equals(login.inputExtensions().map()))
                login.error("logicalCluster", "is missing");
        }

        public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {}

        public void close() {}
    }

    record Token(String value) implements OAuthBearerToken {
        public Set<String> scope() { return Set.of(); }

        public long lifetimeMs() { return System.currentTimeMillis() + 900_000; }

        public String principalName() { return "worker"; }

        public Long startTimeMs() { return null; }
    }
}
