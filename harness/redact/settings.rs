//! Picks the secrets out of what the user gave us: the environment, command lines and URLs.

use std::{env, sync::LazyLock};

use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

use super::{
    Secrets,
    detect::{self, Source, is_random},
    names::{is_placeholder, is_secret_setting},
    secrets::{is_short, unescaped},
};
use crate::patterns::regex;

/// Whether `NAME=value`, given to a server, is masked and so has to be kept from other servers.
pub fn is_credential(name: &str, value: &str) -> bool {
    !is_short(value) || is_secret_setting(name) && !is_placeholder(value)
}

/// Whether JSON that the user wrote has a member that looks secret.
pub fn holds_secret(json: &str) -> bool {
    !detect::secrets_in(json.as_bytes(), Source::User).is_empty()
}

/// The variables that hold credentials for mcp-conform itself, such as `MCP_CONFORM_TOKEN`.
pub fn own_credential_variables() -> impl Iterator<Item = String> {
    let is_own = |name: &String| {
        name.starts_with("MCP_INPUT_") || name.starts_with("MCP_CONFORM_") && is_secret_setting(name)
    };
    env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_own)
}

impl Secrets {
    /// Adds the inherited variables that look secret.
    pub fn add_environment(&mut self) {
        let readable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let mut variables: Vec<_> = env::vars_os().filter_map(readable).collect();
        variables.sort();
        for (name, value) in variables {
            self.add_if_secret(&name, &value);
            // Not their paths, which in CI are full of commit hashes.
            urls_in(&value).for_each(|url| self.add_url_credentials(&url));
            self.learn_from(value.as_bytes());
        }
    }

    /// Adds the variables that a command is given, and what looks secret in its `words`.
    pub fn add_command(&mut self, variables: &[(String, String)], words: &[String]) {
        for (name, value) in variables {
            self.add(name, value);
            self.add_those_within(value);
        }
        self.add_arguments(words);
    }

    /// Adds what looks secret in a command line: `--api-key X`, `--token=X`, `TOKEN=X`,
    /// `Authorization: X`, and what is within an argument.
    pub fn add_arguments(&mut self, arguments: &[String]) {
        static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)^([\w.-]+)(?:=|: *)(.+)$"));
        let mut flag = None;
        for argument in arguments {
            if let Some(flag) = flag
                && !argument.starts_with("--")
            {
                self.add_if_secret(flag, argument);
            }
            self.add_if_secret("argument", argument);
            // Twice, for `--env=TOKEN=X` and `--header=Authorization: X`.
            let outer = ASSIGNMENT.captures(argument).map(|found| found.extract().1);
            let inner =
                outer.and_then(|[_, value]| ASSIGNMENT.captures(value)).map(|found| found.extract().1);
            for [name, value] in outer.into_iter().chain(inner) {
                self.add_if_secret(name, value);
            }
            self.add_those_within(argument);
            flag = if outer.is_none() { argument.strip_prefix('-') } else { None };
        }
    }

    /// Adds what looks secret in the URLs, JSON or connection string that a user wrote.
    pub fn add_those_within(&mut self, text: &str) {
        urls_in(text).for_each(|url| self.add_url(&url));
        for (range, name) in detect::secrets_in(text.as_bytes(), Source::User) {
            let written = &text.as_bytes()[range];
            let is_known =
                self.find_known(written).first().is_some_and(|(known, _)| known.len() == written.len());
            if !is_known {
                self.learn(&name, &unescaped(written));
            }
        }
    }

    /// Adds a URL's credentials, and the parts of its path and query that look secret.
    pub fn add_url(&mut self, url: &Url) {
        self.add_url_credentials(url);
        if !url.is_special() || url.scheme() == "file" {
            return;
        }
        let mut previous = "";
        for segment in url.path_segments().into_iter().flatten() {
            let is_named = is_secret_setting(previous) && segment.contains(|c: char| c.is_ascii_digit());
            if is_random(segment) || is_named && !is_short(segment) {
                self.add_encoded("URL_PATH", segment, "", "");
            }
            previous = segment;
        }
        for (name, value) in query_pairs(url) {
            let decoded = percent_decode_str(value).decode_utf8_lossy();
            if is_random(&decoded) && !decoded.contains([':', ' ', ',']) {
                self.add_encoded(name, value, "", "");
            }
            self.learn_from(decoded.as_bytes());
        }
    }

    fn add_url_credentials(&mut self, url: &Url) {
        match url.password() {
            Some(password) => self.add_encoded("URL_PASSWORD", password, ":", "@"),
            // On the web a name alone is a token; for a database it is only a name.
            None if url.is_special() => self.add_encoded("URL_USER", url.username(), "//", "@"),
            None => {}
        }
        for (name, value) in query_pairs(url) {
            if (is_secret_setting(name) || name == "code" || has_token_prefix(value))
                && !is_placeholder(value)
            {
                self.add_encoded(name, value, &format!("{}=", regex::escape(name)), "(?-u:[^A-Za-z0-9]|$)");
            }
        }
    }

    fn add_if_secret(&mut self, name: &str, value: &str) {
        if is_secret_setting(name) || has_token_prefix(value) {
            self.add(name, value);
        }
    }

    fn add_encoded(&mut self, name: &str, encoded: &str, before: &str, after: &str) {
        match percent_decode_str(encoded).decode_utf8() {
            Ok(decoded) if is_short(&decoded) == is_short(encoded) => {
                self.add_between(name, &decoded, before, after);
                // An escape of a letter or digit is not among the spellings of the decoded value.
                if !is_short(encoded) && self.find_known(encoded.as_bytes()).is_empty() {
                    self.add_between(name, encoded, before, after);
                }
            }
            _ => self.add_between(name, encoded, before, after),
        }
    }
}

fn urls_in(text: &str) -> impl Iterator<Item = Url> {
    static URL: LazyLock<Regex> = LazyLock::new(|| regex(r#"[A-Za-z][A-Za-z0-9+]*://[^\s"]+"#));
    URL.find_iter(text).filter_map(|found| Url::parse(found.as_str()).ok())
}

/// Still encoded, as they are written.
fn query_pairs(url: &Url) -> impl Iterator<Item = (&str, &str)> {
    url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='))
}

/// A whole value that begins so is a token, however it goes on.
fn has_token_prefix(value: &str) -> bool {
    const PREFIXES: &str = "Bearer |sk-|sk_live_|ghp_|gho_|ghs_|github_pat_|glpat-|xoxb-|xoxp-|AKIA|eyJ";
    PREFIXES.split('|').any(|prefix| value.starts_with(prefix))
}
