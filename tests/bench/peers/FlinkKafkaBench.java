import java.io.IOException;
import java.util.*;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.*;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * FlinkBench's job from Kafka to Kafka, with checkpoints: FlinkKafkaBench RULES.cep STATEDIR READERS PARALLELISM.
 *
 * <p>A request is BROKER EVENTS_TOPIC ALERTS_TOPIC, and then `bounded` to stop at the topic's end, or `endless`.
 */
public class FlinkKafkaBench {
    static class Classify implements KafkaRecordDeserializationSchema<FlinkBench.Event> {
        final String rulesFile;
        transient Workload.Classifier classifier;
        transient Row row;

        Classify(String rulesFile) { this.rulesFile = rulesFile; }

        @Override public void open(DeserializationSchema.InitializationContext context) throws IOException {
            Workload workload = Workload.of(rulesFile);
            classifier = workload.classifier();
            row = new Row(workload.fields());
        }

        @Override public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<FlinkBench.Event> out)
                throws IOException {
            byte[] line = record.value();
            row.parse(line, 0, line.length);
            long ms = row.ts() > 100_000_000_000_000L ? row.ts() / 1000 : row.ts(); // pace.c writes microseconds
            classifier.classify(row, (rule, key, steps, amount) ->
                    out.collect(FlinkBench.Event.of(ms, rule, key, steps, amount, line)));
        }

        @Override public TypeInformation<FlinkBench.Event> getProducedType() { return FlinkBench.EVENT; }
    }

    record ToTopic(String topic) implements KafkaRecordSerializationSchema<byte[]> {
        @Override public ProducerRecord<byte[], byte[]> serialize(byte[] line, KafkaSinkContext context, Long time) {
            return new ProducerRecord<>(topic, Arrays.copyOf(line, line.length - 1));
        }
    }

    static JobGraph job(String rulesFile, String stateDir, int readers, int parallelism, String[] request)
            throws IOException {
        var config = FlinkBench.configuration();
        config.setString("execution.checkpointing.interval", "10s");
        config.setString("execution.checkpointing.mode", "AT_LEAST_ONCE");
        config.setString("execution.checkpointing.dir", "file://" + stateDir);
        var env = StreamExecutionEnvironment.createLocalEnvironment(parallelism, config);
        var source = KafkaSource.<FlinkBench.Event>builder().setBootstrapServers(request[0]).setTopics(request[1])
                .setStartingOffsets(OffsetsInitializer.earliest()).setDeserializer(new Classify(rulesFile))
                .setProperty("max.poll.records", "5000").setProperty("check.crcs", "false")
                .setProperty("receive.buffer.bytes", "-1").setProperty("register.consumer.metrics", "false");
        if (request[3].equals("bounded")) source.setBounded(OffsetsInitializer.latest());
        var watermarks = WatermarkStrategy.<FlinkBench.Event>forBoundedOutOfOrderness(FlinkBench.LATENESS)
                .withTimestampAssigner((event, recordTime) -> event.ts);
        var events = env.fromSource(source.build(), watermarks, "events", FlinkBench.EVENT).setParallelism(readers);
        List<DataStream<byte[]>> alerts = new ArrayList<>();
        FlinkBench.match(events, Workload.of(rulesFile), true, (rule, stream) -> alerts.add(stream));
        alerts.stream().reduce((left, right) -> left.union(right)).orElseThrow()
                .sinkTo(KafkaSink.<byte[]>builder().setBootstrapServers(request[0])
                        .setRecordSerializer(new ToTopic(request[2])).setProperty("register.producer.metrics", "false")
                        .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE).build());
        return env.getStreamGraph().getJobGraph();
    }

    public static void main(String[] args) throws Exception {
        int readers = Integer.parseInt(args[2]), parallelism = Integer.parseInt(args[3]);
        FlinkBench.serve(Math.max(readers, parallelism),
                request -> job(args[0], args[1], readers, parallelism, request.split(" ")));
    }
}
