//! The identity of a fault across runs. Users' baselines store it, so the recipe cannot change.

use sha2::{Digest, Sha256};

use crate::spec::{Role, Transport};

/// In place of a detail or a subject, any at all. Version 1 of reports and baselines did not tell them apart.
pub const ANY: &str = "*";

/// The revision is left out: one fault that shows in several revisions is one finding.
pub fn fingerprint(
    requirement: &str,
    subject: &str,
    detail: &str,
    transport: Transport,
    party: Role,
) -> String {
    let mut parts = vec![requirement, transport.as_str(), party.as_str(), subject];
    if !detail.is_empty() {
        parts.push(detail);
    }
    let digest = Sha256::digest(parts.join("\0"));
    hex::encode(&digest[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_recipe_is_fixed() {
        // printf 'a/b\0stdio\0server\0echo' | sha256sum
        assert_eq!(fingerprint("a/b", "echo", "", Transport::Stdio, Role::Server), "857b8442250202f8");
        assert_eq!(
            fingerprint("a/b", "echo", "result.x", Transport::Stdio, Role::Server),
            "20295117fb4742b0"
        );
    }
}
