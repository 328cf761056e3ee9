//! Maps the names of Java deserializer classes to plugins.

use super::node::toml_key;
use super::read::Context;
use super::section::Section;
use super::{PluginUse, Properties, Setting, SettingValue};

const KAFKA: &str = "org.apache.kafka.common.serialization.";

/// The plugin of a class, and an option that it has unless the plugin's block says otherwise.
fn plugin(class: &str) -> Option<(&'static str, Option<(&'static str, &str)>)> {
    if let Some(kind) = class.strip_prefix(KAFKA).and_then(|name| name.strip_suffix("Deserializer")) {
        return match kind {
            "ByteArray" | "Bytes" | "ByteBuffer" => Some(("raw", Some(("serializer", "ByteArray")))),
            "String" | "Short" | "Integer" | "Long" | "Float" | "Double" | "Boolean" | "UUID" => {
                Some(("raw", Some(("serializer", kind))))
            }
            _ => None,
        };
    }
    Some(match class {
        _ if class.starts_with("com.activeviam.") && class.ends_with(".StringTupleDeserializer") => {
            ("csv", Some(("separator", ",")))
        }
        "io.confluent.kafka.serializers.KafkaAvroDeserializer" => ("avro", None),
        "io.confluent.kafka.serializers.protobuf.KafkaProtobufDeserializer" => ("protobuf", None),
        "io.confluent.kafka.serializers.json.KafkaJsonSchemaDeserializer"
        | "io.confluent.kafka.serializers.KafkaJsonDeserializer"
        | "org.apache.kafka.connect.json.JsonDeserializer"
        | "org.springframework.kafka.support.serializer.JsonDeserializer" => ("json", None),
        _ => return None,
    })
}

/// Takes `key.deserializer` or `value.deserializer` out of the properties. `None` if the topic names a plugin itself.
pub fn take(
    part: &str,
    topic: &str,
    properties: &mut Properties,
    section: &mut Section<'_>,
    context: &Context<'_>,
) -> Option<PluginUse> {
    let key = if part == "key" { "key-deserializer" } else { "deserializer" };
    let (class, place) =
        properties.0.remove(&format!("{part}.deserializer")).filter(|_| section.node(key).is_none())?;
    let Some((name, option)) = plugin(class.trim()) else {
        let stub = format!("[topics.{}]\n{key} = \"PLUGIN\"", toml_key(topic));
        let advice = "name the plugin that reads the same bytes, in a TOML file that you pass with --with";
        context.problems.add(place.line, format!("no plugin is known for the class {class}; {advice}:\n\n{stub}\n"));
        return None;
    };
    let mut usage = PluginUse { name: name.into(), place: place.clone(), options: Vec::new() };
    // A `schema` in the plugin's own block is the values'.
    if part == "value" || name == "csv" {
        usage = context.with_shared_options(usage);
    }
    if let Some((name, value)) = option.filter(|(name, _)| usage.options.iter().all(|own| own.name != *name)) {
        usage.options.push(Setting { name: name.into(), place, value: SettingValue::Text(value.into()) });
    }
    Some(usage)
}
