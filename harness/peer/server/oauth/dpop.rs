//! DPoP, by which a token is bound to a key of the client's (RFC 9449).

use std::collections::HashSet;

use base64::prelude::*;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::ThumbprintHash};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Asked, OAuth, credentials::now};
use crate::judge::monitors::checks;

checks! {
    PROOF_VALID = "auth/dpop-proof-valid",
    SCHEME_USED = "auth/dpop-scheme-used",
    NONCE_USED = "auth/dpop-nonce-used",
}

const MAX_AGE_S: u64 = 300;
/// Requests that were under way when the nonce was given cannot have it.
const MAX_WITHOUT_NONCE: usize = 3;

#[derive(Default)]
pub struct State {
    used_ids: HashSet<String>,
    /// How often each site has asked for its nonce.
    demands: [usize; super::SITES],
}

struct Proof {
    thumbprint: String,
    claims: Value,
}

impl OAuth {
    /// The key to bind a new token to, if there is one. The error is a nonce that the proof lacks.
    pub(super) fn proof_for_token(&mut self, asked: &Asked) -> Result<Option<String>, String> {
        let is_offered = self.issuer_metadata(asked.site).get("dpop_signing_alg_values_supported").is_some();
        if !is_offered || asked.headers.get("dpop").is_none() {
            return Ok(None);
        }
        self.judge_proof(asked, None)
    }

    /// For a request with a token that is bound to `key`. The error is a nonce that the proof lacks.
    pub(super) fn proof_for_request(&mut self, asked: &Asked, token: &str, key: &str) -> Result<(), String> {
        let is_dpop = asked.credentials().is_some_and(|(scheme, _)| scheme == "dpop");
        self.observations.check(
            SCHEME_USED,
            is_dpop,
            "a token of the type DPoP was not sent under that scheme",
        );
        if self.judge_proof(asked, Some(token))?.is_some_and(|used| used != key) {
            self.observations
                .fail(PROOF_VALID, "the proof has another key than the one that the token is bound to");
        }
        Ok(())
    }

    fn judge_proof(&mut self, asked: &Asked, token: Option<&str>) -> Result<Option<String>, String> {
        let proof = match self.verified(asked, token) {
            Ok(proof) => proof,
            Err(problem) => {
                self.observations.fail(PROOF_VALID, format!("the DPoP proof {problem}"));
                return Ok(None);
            }
        };
        self.observations.pass(PROOF_VALID);
        let nonce = format!("nonce-of-site-{}", asked.site);
        if self.settings.dpop_nonce && proof.claims["nonce"] == nonce {
            self.observations.pass(NONCE_USED);
        } else if self.settings.dpop_nonce {
            self.dpop.demands[asked.site] += 1;
            if self.dpop.demands[asked.site] <= MAX_WITHOUT_NONCE {
                return Err(nonce);
            }
            self.observations
                .fail(NONCE_USED, "the proofs go on without the nonce that the server has asked for");
        }
        Ok(Some(proof.thumbprint))
    }

    /// The error completes "the DPoP proof".
    fn verified(&mut self, asked: &Asked, token: Option<&str>) -> Result<Proof, String> {
        let jwt = asked.headers.get("dpop").ok_or("is missing")?;
        let unreadable = |error| format!("cannot be verified: {error}");
        let header = jsonwebtoken::decode_header(jwt).map_err(unreadable)?;
        let jwk = header.jwk.as_ref().ok_or("has no jwk")?;
        let key = DecodingKey::from_jwk(jwk).map_err(unreadable)?;
        let mut validation = Validation::new(header.alg);
        validation.required_spec_claims.clear();
        let claims = jsonwebtoken::decode::<Value>(jwt, &key, &validation).map_err(unreadable)?.claims;
        let url = format!("{}{}", self.origins[asked.site], asked.path);
        let hash = token.map(|token| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(token)));
        let is_recent = claims["iat"].as_f64().is_some_and(|made| (made as u64).abs_diff(now()) <= MAX_AGE_S);
        let is_new = claims["jti"].as_str().is_some_and(|id| self.dpop.used_ids.insert(id.to_owned()));
        let demands = [
            (header.typ.as_deref() == Some("dpop+jwt"), "does not have the typ dpop+jwt"),
            (key.family() != AlgorithmFamily::Hmac, "is signed with a shared secret"),
            (claims["htm"] == asked.verb, "does not have the request's method as htm"),
            (claims["htu"] == url, "does not have the request's URL as htu"),
            (is_recent, "has no recent iat"),
            (is_new, "has no jti of its own"),
            (hash.is_none_or(|hash| claims["ath"] == hash), "does not have the token's hash as ath"),
        ];
        if let Some((_, problem)) = demands.into_iter().find(|(is_met, _)| !is_met) {
            return Err(problem.to_owned());
        }
        Ok(Proof { thumbprint: jwk.thumbprint(ThumbprintHash::SHA256).map_err(unreadable)?, claims })
    }
}
