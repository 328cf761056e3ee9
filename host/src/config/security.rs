//! Finds the files that a Kafka client's TLS and SASL properties name, and fills in what those imply.

use std::path::Path;

use openssl::pkcs12::{ParsedPkcs12_2, Pkcs12};

use super::section::Problems;
use super::{Place, Properties};

const FILES: [&str; 7] = [
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.crl.location",
    "ssl.keystore.location",
    "ssl.truststore.location",
    "sasl.kerberos.keytab",
];
const JAVA_STORES: [[u8; 4]; 2] = [[0xFE, 0xED, 0xFE, 0xED], [0xCE, 0xCE, 0xCE, 0xCE]];

/// Whether a property's value must not be shown.
pub fn is_secret(name: &str) -> bool {
    let words = ["password", "secret", "passphrase", ".pem", "oauthbearer.config", "extensions", "kinit.cmd"];
    words.iter().any(|word| name.contains(word))
}

pub fn prepare(properties: &mut Properties, problems: &Problems) {
    for name in FILES {
        if let Some((path, place)) = properties.0.remove(name) {
            let line = place.line;
            file(name, &path, place, properties, problems)
                .unwrap_or_else(|problem| problems.add(line, format!("`{name}`: {problem}")));
        }
    }
    properties.0.remove("ssl.truststore.password");
    let mut imply = |given: &str, name: &str, value: &str| {
        if let Some((_, place)) = properties.0.get(given).cloned() {
            properties.0.entry(name.into()).or_insert((value.into(), place));
        }
    };
    imply("sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.method", "oidc");
    let protocol = properties.get("security.protocol").unwrap_or("plaintext").to_lowercase();
    for part in ["ssl", "sasl"].into_iter().filter(|part| !protocol.contains(part)) {
        if let Some((name, (_, place))) = properties.0.iter().find(|(name, _)| name.starts_with(&format!("{part}."))) {
            problems.warn(place.line, format!("`{name}` has no effect, since `security-protocol` is {protocol}"));
        }
    }
    // The tickets are then the user's own, and librdkafka's `kinit` could only fail.
    if protocol.contains("sasl")
        && properties.get("sasl.mechanism").is_none_or(|mechanism| mechanism == "GSSAPI")
        && ["sasl.kerberos.keytab", "sasl.kerberos.kinit.cmd"].iter().all(|name| properties.get(name).is_none())
    {
        properties.0.entry("sasl.kerberos.min.time.before.relogin".into()).or_insert(("0".into(), Place::default()));
    }
}

/// Sets the properties that stand for one that names a file.
fn file(name: &str, path: &str, place: Place, properties: &mut Properties, problems: &Problems) -> Result<(), String> {
    let full = problems.folder(place.line).join(path);
    let shown = full.display().to_string();
    let mut pairs = vec![(name, shown.clone())];
    if name == "ssl.ca.location" && (path == "probe" || full.is_dir()) {
        pairs[0].1 = if path == "probe" { path.into() } else { shown };
    } else {
        let bytes = std::fs::read(&full).map_err(|error| format!("cannot read {shown}: {error}"))?;
        if JAVA_STORES.iter().any(|magic| bytes.starts_with(magic)) {
            let converted = Path::new(&shown).with_extension("p12");
            return Err(format!(
                "{shown} is a JKS file; convert it, and name the new file here:\n  \
                 keytool -importkeystore -srckeystore {shown} -destkeystore {} -deststoretype PKCS12",
                converted.display()
            ));
        }
        let is_pem = bytes.windows(10).any(|part| part == b"-----BEGIN");
        let open = |password: &str| open_pkcs12(&bytes, properties.get(password).unwrap_or_default(), &shown, password);
        match name {
            "ssl.truststore.location" if is_pem => pairs[0].0 = "ssl.ca.location",
            "ssl.keystore.location" if is_pem => {
                pairs = vec![("ssl.key.location", shown.clone()), ("ssl.certificate.location", shown.clone())];
                properties.0.remove("ssl.keystore.password");
            }
            "ssl.keystore.location" => drop(open("ssl.keystore.password")?),
            "ssl.truststore.location" => {
                let store = open("ssl.truststore.password")?;
                let all = store.cert.into_iter().chain(store.ca.into_iter().flatten());
                let pem: Vec<u8> = all.flat_map(|certificate| certificate.to_pem().unwrap_or_default()).collect();
                if pem.is_empty() {
                    return Err(format!("{shown} holds no certificate; add the brokers' authority to it"));
                }
                pairs = vec![("ssl.ca.pem", String::from_utf8_lossy(&pem).into())];
            }
            _ => {}
        }
    }
    properties.0.extend(pairs.into_iter().map(|(name, value)| (name.into(), (value, place.clone()))));
    Ok(())
}

fn open_pkcs12(bytes: &[u8], password: &str, file: &str, setting: &str) -> Result<ParsedPkcs12_2, String> {
    let store = Pkcs12::from_der(bytes).map_err(|_| format!("{file} is neither PEM nor PKCS#12"))?;
    store.parse2(&password.replace('\0', "")).map_err(|errors| {
        match errors.errors().iter().any(|error| error.reason() == Some("unsupported")) {
            true => format!("{file} uses a cipher that OpenSSL has retired; export it again with a current keytool"),
            false => format!("cannot open {file}; check `{setting}`"),
        }
    })
}
