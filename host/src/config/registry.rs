//! Takes the schema registry's settings out of a topic's client properties.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use super::section::{Problems, nearest};
use super::{Properties, SchemaRegistry};

const PREFIX: &str = "schema.registry.";
const KEYS: [&str; 10] = [
    "schema-registry-url",
    "schema-registry-ssl-ca-location",
    "schema-registry-ssl-certificate-location",
    "schema-registry-ssl-key-location",
    "basic-auth-user-info",
    "basic-auth-credentials-source",
    "bearer-auth-token",
    "bearer-auth-credentials-source",
    "bearer-auth-logical-cluster",
    "bearer-auth-identity-pool-id",
];

pub fn take(properties: &mut Properties, problems: &Problems) -> Option<SchemaRegistry> {
    let is_ours = |name: &String| [PREFIX, "basic.auth.", "bearer.auth."].iter().any(|start| name.starts_with(start));
    let mut own = Properties::default();
    for (name, (value, place)) in properties.0.extract_if(.., |name, _| is_ours(name)) {
        // Confluent's clients take each key with the prefix and without.
        let short = name.trim_start_matches(PREFIX).replace('.', "-");
        if !KEYS.iter().any(|key| key.trim_start_matches("schema-registry-") == short) {
            let dashed = name.replace('.', "-");
            problems.add(place.line, format!("unknown key `{dashed}`; {}", nearest(&dashed, KEYS)));
        }
        own.0.insert(short, (value, place));
    }
    let line = own.0.get("url").or(own.0.values().next())?.1.line;
    let read = || {
        let (mut urls, mut user_info) = (Vec::new(), own.get("basic-auth-user-info").map(str::to_owned));
        for url in own.get("url").ok_or("the schema registry's settings need `schema-registry-url`")?.split(',') {
            let (scheme, rest) = url.trim().split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https")).ok_or(
                "`schema-registry-url` must look like http://HOST:8081 or https://HOST, or be several with commas between",
            )?;
            let (login, address) =
                rest.rsplit_once('@').map_or((None, rest), |(login, address)| (Some(login), address));
            user_info = user_info.or(login.map(|login| percent_decode_str(login).decode_utf8_lossy().into()));
            urls.push(format!("{scheme}://{}", address.trim_end_matches('/')));
        }
        let authorization = match (user_info, own.get("bearer-auth-token")) {
            (Some(_), Some(_)) => return Err("the schema registry takes a user or `bearer-auth-token`, not both"),
            (Some(login), None) => Some(format!("Basic {}", BASE64_STANDARD.encode(login))),
            (None, token) => token.map(|token| format!("Bearer {}", token.trim())),
        };
        let headers = [
            ("Authorization", authorization),
            ("target-sr-cluster", own.get("bearer-auth-logical-cluster").map(str::to_owned)),
            ("Confluent-Identity-Pool-Id", own.get("bearer-auth-identity-pool-id").map(str::to_owned)),
        ];
        let path = |key: &str| own.0.get(key).map(|(path, place)| problems.folder(place.line).join(path));
        let (certificate, key) = (path("ssl-certificate-location"), path("ssl-key-location"));
        if certificate.is_some() != key.is_some() {
            return Err(
                "`schema-registry-ssl-certificate-location` and `schema-registry-ssl-key-location` go together",
            );
        }
        Ok(SchemaRegistry {
            urls,
            headers: headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            authority: path("ssl-ca-location"),
            identity: certificate.zip(key),
        })
    };
    read().map_err(|problem| problems.add(line, problem)).ok()
}
