//! The `schemas` capability: a client of Confluent's Schema Registry API, with a cache.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::Agent;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};

use crate::config::SchemaRegistry;
use crate::schema::{Cell, Fault, FaultKind, Scalar};

const TIMEOUT: Duration = Duration::from_secs(10);
/// How long the registry is believed when it lacks a schema, or left alone when it is down.
const UNKNOWN_FOR: Duration = Duration::from_secs(5);
const DOWN_FOR: Duration = Duration::from_millis(200);
const MAX_CACHED_BYTES: usize = 32 << 20;
const MAX_SCHEMA_BYTES: u64 = 8 << 20;
const MAX_REFERENCES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid([u8; 16]),
}

/// See `schema` in the WIT package.
#[derive(Clone, Debug)]
pub struct Schema {
    pub format: String,
    pub text: String,
    pub references: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, Deserialize, PartialEq)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

#[derive(Default)]
struct Cache {
    answers: HashMap<SchemaId, (Instant, Result<Schema, Fault>)>,
    bytes: usize,
}

pub struct Schemas {
    pub settings: SchemaRegistry,
    agent: Agent,
    /// Held during a request, so that publishers that want one schema ask once.
    cache: Mutex<Cache>,
}

impl Schemas {
    /// Reads the certificates, and connects to nothing.
    pub fn new(settings: &SchemaRegistry) -> Result<Self, String> {
        let config = Agent::config_builder()
            .tls_config(tls(settings)?)
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .user_agent("penstock");
        Ok(Self { settings: settings.clone(), agent: config.build().into(), cache: Mutex::default() })
    }

    /// A fault of kind `Row` means that there is no such schema.
    pub fn get(&self, id: SchemaId) -> Result<Schema, Fault> {
        let mut cache = self.cache.lock();
        let is_fresh = |(asked, answer): &&(Instant, Result<_, Fault>)| match answer {
            Ok(_) => true,
            Err(fault) => asked.elapsed() < if fault.kind == FaultKind::Row { UNKNOWN_FOR } else { DOWN_FOR },
        };
        if let Some((_, answer)) = cache.answers.get(&id).filter(is_fresh) {
            return answer.clone();
        }
        let answer = self.fetch(id);
        if cache.bytes > MAX_CACHED_BYTES {
            *cache = Cache::default();
        }
        let texts =
            answer.iter().flat_map(|schema| schema.references.iter().map(|(_, text)| text).chain([&schema.text]));
        cache.bytes += 500 + texts.map(String::len).sum::<usize>();
        cache.answers.insert(id, (Instant::now(), answer.clone()));
        answer
    }

    /// Whether the registry answers, and takes the credentials.
    pub fn check(&self) -> Result<(), Fault> {
        self.request("schemas/ids/1").map(drop)
    }

    fn fetch(&self, id: SchemaId) -> Result<Schema, Fault> {
        let (kind, name) = match id {
            SchemaId::Number(number) => ("id", number.to_string()),
            SchemaId::Guid(guid) => {
                let mut text = String::new();
                Cell::Bytes(&guid).write_text(Scalar::Uuid, &mut text);
                ("guid", text)
            }
        };
        // The registry's ids are signed, and it answers a larger one as it does a wrong URL.
        let is_possible = !matches!(id, SchemaId::Number(0x8000_0000..));
        let found = if is_possible { self.request(&format!("schemas/{kind}s/{name}"))? } else { None };
        let found = found.ok_or_else(|| {
            Fault::row(format!("the schema registry has no schema with {kind} {name}; check `schema-registry-url`"))
        })?;
        let mut references = Vec::new();
        self.gather(&found, &mut Vec::new(), &mut references)
            .map_err(|fault| fault.within(format_args!("schema {name}")))?;
        Ok(Schema {
            format: found.schema_type.as_deref().unwrap_or("avro").to_lowercase(),
            text: found.schema,
            references,
        })
    }

    fn gather(
        &self,
        schema: &Registered,
        seen: &mut Vec<Reference>,
        out: &mut Vec<(String, String)>,
    ) -> Result<(), Fault> {
        for reference in schema.references.iter().flatten() {
            if seen.contains(reference) {
                continue;
            }
            let Reference { name, subject, version } = seen.push_mut(reference.clone()).clone();
            if seen.len() > MAX_REFERENCES {
                return Err(Fault::row(format!("it refers to more than {MAX_REFERENCES} others")));
            }
            let escaped = utf8_percent_encode(&subject, NON_ALPHANUMERIC);
            let found = self.request(&format!("subjects/{escaped}/versions/{version}?deleted=true"))?;
            let found = found.ok_or_else(|| {
                Fault::row(format!("the registry lacks version {version} of {subject}, which it needs"))
            })?;
            self.gather(&found, seen, out)?;
            out.push((name, found.schema));
        }
        Ok(())
    }

    /// Tries each URL in turn. `None` if the registry says that it has no such thing.
    fn request(&self, path: &str) -> Result<Option<Registered>, Fault> {
        let mut answer = Ok(None);
        for url in &self.settings.urls {
            answer = self.request_at(url, path).map_err(|fault| fault.within(format_args!("schema registry {url}")));
            if !matches!(&answer, Err(fault) if fault.kind == FaultKind::Retry) {
                break;
            }
        }
        answer
    }

    fn request_at(&self, url: &str, path: &str) -> Result<Option<Registered>, Fault> {
        let request = self
            .agent
            .get(format!("{url}/{path}"))
            .header("Accept", "application/vnd.schemaregistry.v1+json, application/json");
        let request = self.settings.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let mut response = request.call().map_err(failure)?;
        let body = response.body_mut().with_config().limit(MAX_SCHEMA_BYTES).read_to_vec().map_err(failure)?;
        let code = || serde_json::from_slice::<serde_json::Value>(&body).ok()?["error_code"].as_u64();
        let unlike =
            |what: &str| Fault::halt(format!("{what}, as no schema registry would; check `schema-registry-url`"));
        match response.status().as_u16() {
            200 => serde_json::from_slice(&body).map_err(|_| unlike("it answers with no schema")),
            404 if matches!(code(), Some(40401..=40499)) => Ok(None),
            status @ (401 | 403) => Err(Fault::halt(format!(
                "it denies access (HTTP {status}); set `basic-auth-user-info` or `bearer-auth-token`"
            ))),
            status @ (408 | 429 | 500..) => Err(Fault::retry(format!("it answers HTTP {status}"))),
            status => Err(unlike(&format!("it answers HTTP {status}"))),
        }
    }
}

fn failure(error: ureq::Error) -> Fault {
    let tls = match &error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()),
        _ => None,
    };
    match (&error, tls) {
        (_, Some(error)) => {
            Fault::halt(format!("TLS fails: {error}; check the URL and `schema-registry-ssl-ca-location`"))
        }
        (ureq::Error::BadUri(_) | ureq::Error::Http(_) | ureq::Error::BodyExceedsLimit(_), _) => {
            Fault::halt(error.to_string())
        }
        _ => Fault::retry(format!("it cannot be reached: {error}")),
    }
}

fn tls(settings: &SchemaRegistry) -> Result<TlsConfig, String> {
    let read = |path: &Path| std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()));
    let certificates = |path: &Path| {
        let certificate = |item| if let Ok(PemItem::Certificate(found)) = item { Some(found) } else { None };
        let found: Vec<_> = parse_pem(&read(path)?).filter_map(certificate).collect();
        if found.is_empty() { Err(format!("{} holds no PEM certificate", path.display())) } else { Ok(found) }
    };
    let roots = match &settings.authority {
        Some(path) => certificates(path)?,
        None if settings.urls.iter().all(|url| url.starts_with("http:")) => Vec::new(),
        None => rustls_native_certs::load_native_certs()
            .certs
            .iter()
            .map(|der| Certificate::from_der(der).to_owned())
            .collect(),
    };
    let identity = settings.identity.as_ref().map(|(certificate, key)| {
        let key = PrivateKey::from_pem(&read(key)?).map_err(|_| format!("{} holds no PEM key", key.display()))?;
        Ok::<_, String>(ClientCert::new_with_certs(&certificates(certificate)?, key))
    });
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(super::tls_provider())
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .client_cert(identity.transpose()?)
        .build())
}
