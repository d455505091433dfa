//! The `Bearer` challenge in `WWW-Authenticate` (RFC 9110 section 11, RFC 6750 section 3).

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use crate::{patterns::regex, spec::wire::Headers};

/// A word, which is a scheme unless a value follows. Unquoted values may hold more than a token, as
/// addresses are often sent so.
static ITEM: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"([^\s,=]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?"#));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\(.)"));

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Challenge(BTreeMap<String, String>);

impl Challenge {
    /// The parameters of `Bearer`, among any other challenges in any number of fields.
    pub fn of(headers: &Headers) -> Option<Self> {
        let fields = headers.0.iter().filter(|(name, _)| name.eq_ignore_ascii_case("www-authenticate"));
        let (mut found, mut is_bearer) = (None::<Self>, false);
        for (field, item) in
            fields.flat_map(|(_, field)| ITEM.captures_iter(field).map(move |item| (field, item)))
        {
            let (name, before) = (item[1].to_ascii_lowercase(), field[..item.get_match().start()].trim_end());
            if item.get(2).is_none() && (before.is_empty() || before.ends_with(',')) {
                is_bearer = name == "bearer";
                found = found.or(is_bearer.then(Self::default));
            } else if let Some((challenge, value)) = found.as_mut().zip(item.get(3).or(item.get(4)))
                && is_bearer
            {
                challenge
                    .0
                    .entry(name)
                    .or_insert_with(|| ESCAPE.replace_all(value.as_str(), "$1").into_owned());
            }
        }
        found
    }

    pub fn get(&self, parameter: &str) -> Option<&str> {
        self.0.get(parameter).map(String::as_str)
    }

    pub fn scopes(&self) -> BTreeSet<&str> {
        self.get("scope").unwrap_or_default().split_whitespace().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(fields: &[&str]) -> Option<Challenge> {
        Challenge::of(&Headers(
            fields.iter().map(|field| ("www-Authenticate".into(), (*field).into())).collect(),
        ))
    }

    #[test]
    fn every_lawful_spelling_gives_the_same_parameters() {
        for fields in [
            &[r#"Bearer scope="a b", resource_metadata="https://x/y?z=1""#][..],
            &[r#"bearer  SCOPE = "b a",Resource_Metadata=https://x/y?z=1"#],
            &[
                r#"Basic realm="Bearer, scope=\"c\"", Bearer resource_metadata="https:\/\/x/y?z=1", scope="a b""#,
            ],
            &[
                "Negotiate YWJj==",
                r#"Bearer scope="a b", resource_metadata="https://x/y?z=1", DPoP scope="c""#,
            ],
            &[
                r#"DPoP scope="c", Bearer error_description="no scope=\"d\", sorry", scope="a b", resource_metadata="https://x/y?z=1""#,
            ],
        ] {
            let challenge = parsed(fields).unwrap();
            assert_eq!(challenge.scopes(), ["a", "b"].into(), "{fields:?}");
            assert_eq!(challenge.get("resource_metadata"), Some("https://x/y?z=1"), "{fields:?}");
        }
    }

    #[test]
    fn only_a_scheme_named_bearer_counts() {
        assert_eq!(parsed(&["Bearer"]), Some(Challenge::default()));
        for field in ["", r#"Basic realm="Bearer""#, "Token Bearer", "Bearers a=b", "\"=,"] {
            assert_eq!(parsed(&[field]), None, "{field}");
        }
    }
}
