import io.apicurio.registry.utils.converter.avro.AvroData;
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.ChangeEventFormat;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URLConnection;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Streams a PostgreSQL database to Kafka with Debezium's engine, until its input closes.
 *
 * <p>Arguments: the brokers, the database's URL, the topics' prefix, and for Avro a registry's URL.
 */
public final class Capture {
    private final JsonConverter json = new JsonConverter();
    private final AvroData avro = new AvroData(100);
    private final Map<org.apache.avro.Schema, Integer> ids = new HashMap<>();
    private final String registry;

    private Capture(String registry) {
        this.registry = registry;
        json.configure(Map.of("replace.null.with.default", "false"), false);
    }

    public static void main(String[] arguments) throws IOException {
        var capture = new Capture(arguments.length > 3 ? arguments[3] : null);
        var bytes = new ByteArraySerializer();
        var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", arguments[0]), bytes, bytes);
        var engine = DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
                .using(settings(URI.create(arguments[1]), arguments[2]))
                .notifying(event -> producer.send(capture.convert(event.record())))
                .using((success, message, error) -> {
                    System.err.println("the engine ended: " + message + ": " + error);
                    Runtime.getRuntime().halt(1);
                })
                .build();
        new Thread(engine).start();
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }

    private static Properties settings(URI database, String prefix) {
        var settings = new Properties();
        settings.putAll(Map.of(
                "name", prefix,
                "topic.prefix", prefix,
                "slot.name", prefix,
                "connector.class", "io.debezium.connector.postgresql.PostgresConnector",
                "plugin.name", "pgoutput",
                "offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
                "skipped.operations", "none",
                "schema.name.adjustment.mode", "avro",
                "poll.interval.ms", "50"));
        settings.putAll(Map.of(
                "database.hostname", database.getHost(),
                "database.port", String.valueOf(database.getPort()),
                "database.user", database.getUserInfo(),
                "database.password", "",
                "database.dbname", database.getPath().substring(1)));
        return settings;
    }

    private ProducerRecord<byte[], byte[]> convert(SourceRecord record) {
        var key = encode(record.topic() + "-key", record.keySchema(), record.key());
        return new ProducerRecord<>(record.topic(), key, encode(record.topic(), record.valueSchema(), record.value()));
    }

    private byte[] encode(String subject, Schema schema, Object value) {
        if (value == null || registry == null) {
            return value == null ? null : json.fromConnectData(subject, schema, value);
        }
        try {
            var written = avro.fromConnectSchema(schema);
            if (!ids.containsKey(written)) {
                ids.put(written, register(subject, written.toString()));
            }
            var out = new ByteArrayOutputStream();
            out.write(ByteBuffer.allocate(5).putInt(1, ids.get(written)).array());
            var encoder = EncoderFactory.get().directBinaryEncoder(out, null);
            new GenericDatumWriter<Object>(written).write(avro.fromConnectData(schema, value), encoder);
            return out.toByteArray();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private int register(String subject, String schema) throws IOException {
        var mapper = new ObjectMapper();
        URLConnection request = URI.create(registry + "/subjects/" + subject + "/versions").toURL().openConnection();
        request.setDoOutput(true);
        mapper.writeValue(request.getOutputStream(), Map.of("schema", schema));
        return mapper.readTree(request.getInputStream()).get("id").asInt();
    }
}
