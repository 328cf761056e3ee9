//! Recognises other formats, to say why a message could not be read.

use penstock_cast::json;

/// The end of a reason, if the bytes look like a format that none of these deserializers reads.
#[cold]
pub fn advice(bytes: &[u8], own: &[&str]) -> Option<String> {
    let is_json = |bytes: &[u8]| {
        matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['))
            && std::str::from_utf8(bytes).is_ok_and(|text| json::validate(text).is_ok())
    };
    let is_text = std::str::from_utf8(bytes).is_ok_and(|text| !text.contains(|c: char| c < '\t'));
    let (format, readers): (_, &[&str]) = match bytes {
        [b'O', b'b', b'j', 1, ..] => ("an Avro container file", &["avro"]),
        [0, _, _, _, _, rest @ ..] if is_json(rest) => ("JSON in Confluent's wire format", &["json"]),
        [0, 0..=1, _, _, _, ..] => ("Avro or Protobuf in Confluent's wire format", &["avro", "protobuf"]),
        [0xC3, 1, ..] => ("Avro's single-object encoding", &[]),
        [0x1F, 0x8B, ..] => ("a gzip file", &[]),
        [0x28, 0xB5, 0x2F, 0xFD, ..] => ("a zstd file", &[]),
        [0xAC, 0xED, ..] => ("a serialized Java object", &[]),
        [b'P', b'A', b'R', b'1', ..] => ("a Parquet file", &[]),
        _ if is_json(bytes) => ("JSON", &["json"]),
        [b'<', .., b'>'] if is_text => ("XML", &[]),
        [b'{' | b'[', ..] => return None,
        _ if is_text && bytes.iter().filter(|byte| b",;\t|".contains(byte)).count() >= 2 => ("CSV", &["csv"]),
        _ => return None,
    };
    match readers {
        _ if readers.iter().any(|reader| own.contains(reader)) => None,
        [] => Some(format!("; the bytes look like {format}")),
        _ => Some(format!("; the bytes look like {format}, so try the `{}` deserializer", readers.join("` or `"))),
    }
}
