//! The secrets of one scenario. All are new each time, and have a shape that every output masks.

use std::time::UNIX_EPOCH;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, jwk::Jwk};
use p256::{
    SecretKey,
    elliptic_curve::Generate,
    pkcs8::{EncodePrivateKey, LineEnding},
};
use serde_json::json;
use uuid::Uuid;

/// Of the client that is registered beforehand.
pub const CLIENT_ID: &str = "conformance-test-client";
pub const IDP_CLIENT_ID: &str = "conformance-test-idp-client";
const LIFETIME_S: u64 = 3_600;

pub struct Credentials {
    pub secret: String,
    pub private_key_pem: String,
    pub public_key: DecodingKey,
    /// What the identity provider has given the client, and what it gives in exchange.
    pub id_token: String,
    pub id_jag: String,
    pub workload_jwt: String,
    /// For another audience.
    pub foreign_jwt: String,
    pub expired_jwt: String,
}

pub fn new_secret(kind: &str) -> String {
    format!("mcpconform_{kind}_{}", Uuid::new_v4().simple())
}

pub fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Credentials {
    pub fn new(issuer: &str, provider: &str) -> Self {
        // Our own JWTs are known again by their text, so the client's key can sign them too.
        let key = SecretKey::generate();
        let signing_key = EncodingKey::from_ec_der(key.to_pkcs8_der().expect("a valid key").as_bytes());
        let public_key = Jwk::from_encoding_key(&signing_key, Algorithm::ES256)
            .and_then(|jwk| DecodingKey::from_jwk(&jwk));
        let sign = |kind: &str, audience: &str, expiry: u64| {
            let header = Header { typ: Some(kind.to_owned()), ..Header::new(Algorithm::ES256) };
            let claims = json!({
                "iss": provider,
                "sub": "conformance-user",
                "aud": audience,
                "client_id": CLIENT_ID,
                "iat": expiry - LIFETIME_S,
                "exp": expiry,
                "jti": Uuid::new_v4().to_string(),
            });
            jsonwebtoken::encode(&header, &claims, &signing_key).expect("a valid key")
        };
        let later = now() + LIFETIME_S;
        Self {
            secret: new_secret("secret"),
            private_key_pem: key.to_pkcs8_pem(LineEnding::LF).expect("a valid key").to_string(),
            public_key: public_key.expect("a valid key"),
            id_token: sign("JWT", IDP_CLIENT_ID, later),
            id_jag: sign("oauth-id-jag+jwt", issuer, later),
            workload_jwt: sign("JWT", issuer, later),
            foreign_jwt: sign("JWT", provider, later),
            expired_jwt: sign("JWT", issuer, now() - LIFETIME_S),
        }
    }
}
