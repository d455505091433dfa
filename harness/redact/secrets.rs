//! The values that must not appear in any output, and the variable that stands for each.

use std::{
    env, fmt,
    ops::Range,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Regex, bytes};
use url::{Url, form_urlencoded};

/// Shorter values are left alone, so that `DEBUG=1` does not blank every 1.
const MIN_CHARACTERS: usize = 8;
const MAX_LEARNED: usize = 1_000;

/// Clones share one list, so that a token obtained in the middle of a run is masked too.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Vec<Secret>>>);

struct Secret {
    name: String,
    value: String,
    spellings: bytes::Regex,
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.known().iter().map(|secret| &secret.name)).finish()
    }
}

impl Secrets {
    /// Masks `value` as `$NAME`. A value keeps the first name that it was given.
    pub fn add(&mut self, name: &str, value: &str) {
        let name = variable_name(name);
        self.insert(&name, value);
        if let Some((scheme, token)) = value.trim().split_once(' ')
            && ["bearer", "basic"].contains(&scheme.to_ascii_lowercase().as_str())
        {
            self.insert(&format!("{name}_TOKEN"), token.trim());
        }
    }

    /// Adds the inherited variables that look secret.
    pub fn add_environment(&mut self) {
        let readable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let mut variables: Vec<_> = env::vars_os().filter_map(readable).collect();
        variables.sort();
        for (name, value) in variables {
            self.add_if_secret(&name, &value);
        }
    }

    /// Adds what looks secret in a command line: `--api-key X`, `--token=X`, `TOKEN=X`,
    /// `Authorization: X`, and the credentials in URLs.
    pub fn add_arguments(&mut self, arguments: &[String]) {
        static ASSIGNMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)^([\w.-]+)(?:=|: *)(.+)$").expect("a valid pattern"));
        let mut flag = None;
        for argument in arguments {
            if let Some(flag) = flag.filter(|_| !argument.starts_with("--")) {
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
            flag = argument.strip_prefix('-').filter(|_| outer.is_none());
        }
    }

    /// Adds a URL's credentials, and its query values that look secret.
    pub fn add_url(&mut self, url: &Url) {
        match url.password() {
            Some(password) => self.add_encoded("URL_PASSWORD", password),
            // On the web a name alone is a token; for a database it is only a name.
            None if url.is_special() => self.add_encoded("URL_USER", url.username()),
            None => {}
        }
        for (name, value) in
            url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='))
        {
            if is_secret_name(name) || name == "code" || has_token_prefix(value) {
                self.add_encoded(name, value);
            }
        }
    }

    /// Whether more secrets may be taken from a conversation, which could hold any number.
    pub fn has_room(&self) -> bool {
        self.known().len() < MAX_LEARNED
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_marked(text.as_bytes(), None).0).into_owned()
    }

    /// Masks `bytes`, and moves `mark` so that it covers the same part.
    pub fn mask_marked(&self, bytes: &[u8], mark: Option<Range<usize>>) -> (Vec<u8>, Option<Range<usize>>) {
        let (mut masked, mut copied, mut moved) = (Vec::new(), 0, mark.clone());
        for (range, name) in self.find(bytes) {
            masked.extend(&bytes[copied..range.start]);
            let name_start = masked.len();
            masked.extend(format!("${name}").bytes());
            copied = range.end;
            if let Some((mark, moved)) = mark.as_ref().zip(moved.as_mut()) {
                if mark.start >= range.start {
                    moved.start =
                        mark.start.checked_sub(copied).map_or(name_start, |past| masked.len() + past);
                }
                if mark.end > range.start {
                    moved.end = masked.len() + mark.end.saturating_sub(copied);
                }
            }
        }
        masked.extend(&bytes[copied..]);
        (masked, moved)
    }

    /// Where secrets are, in order and without overlap, and their names.
    pub fn find(&self, bytes: &[u8]) -> Vec<(Range<usize>, String)> {
        let mut found = Vec::new();
        for secret in self.known().iter() {
            found.extend(secret.spellings.find_iter(bytes).map(|place| (place.range(), secret.name.clone())));
        }
        found.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let mut covered = 0;
        found.retain_mut(|(range, _)| {
            range.start = range.start.max(covered);
            covered = covered.max(range.end);
            range.start < range.end
        });
        found
    }

    fn known(&self) -> MutexGuard<'_, Vec<Secret>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add_if_secret(&mut self, name: &str, value: &str) {
        if is_secret_name(name) || has_token_prefix(value) {
            self.add(name, value);
        }
        self.add_urls_in(value);
    }

    fn add_urls_in(&mut self, text: &str) {
        static URL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"[A-Za-z][A-Za-z0-9+]*://[^\s"]+"#).expect("a valid pattern"));
        for url in URL.find_iter(text).filter_map(|found| Url::parse(found.as_str()).ok()) {
            self.add_url(&url);
        }
    }

    fn add_encoded(&mut self, name: &str, encoded: &str) {
        let query = format!("={}", encoded.replace('+', "%2B").replace('&', "%26"));
        for (_, decoded) in form_urlencoded::parse(query.as_bytes()) {
            self.add(name, &decoded);
        }
        if self.find(encoded.as_bytes()).is_empty() {
            self.add(name, encoded);
        }
    }

    fn insert(&mut self, name: &str, value: &str) {
        let mut list = self.known();
        if value.trim().chars().count() < MIN_CHARACTERS || list.iter().any(|known| known.value == value) {
            return;
        }
        // A rerun command must not pick up some other value under the same name.
        let is_taken = |name: &str| {
            list.iter().any(|known| known.name == name) || env::var_os(name).is_some_and(|set| set != value)
        };
        let (mut free, mut number) = (name.to_owned(), 1);
        while is_taken(&free) {
            number += 1;
            free = format!("{name}_{number}");
        }
        let plain: String = value.trim().chars().map(spellings_of).collect();
        let pattern =
            format!("{plain}|{}", [0, 1, 2].map(|offset| in_base64(value.trim(), offset)).join("|"));
        let spellings = bytes::RegexBuilder::new(&pattern).size_limit(usize::MAX).build();
        list.push(Secret {
            name: free,
            value: value.to_owned(),
            spellings: spellings.expect("escaped text"),
        });
    }
}

/// A pattern for the part of a base64 text, in either alphabet, that `value` alone decides when it
/// begins `offset` bytes into a group of three.
fn in_base64(value: &str, offset: usize) -> String {
    let bytes = [&[0; 2][..offset], value.as_bytes()].concat();
    let encoded = BASE64_STANDARD.encode(&bytes);
    encoded[(offset * 4).div_ceil(3)..bytes.len() * 4 / 3].replace('+', "[+-]").replace('/', "[/_]")
}

/// A pattern for `character` as it is, or percent-encoded or escaped in JSON to any depth.
fn spellings_of(character: char) -> String {
    if character.is_ascii_alphanumeric() {
        return character.to_string();
    }
    let literal = regex::escape(&character.to_string());
    let percent: String = character.to_string().bytes().map(|byte| format!("%(?:25)*{byte:02x}")).collect();
    let units: String =
        character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let short = match character {
        '"' | '/' | '\\' => format!(r"\\+{literal}|"),
        '\n' => r"\\+n|".to_owned(),
        '\r' => r"\\+r|".to_owned(),
        '\t' => r"\\+t|".to_owned(),
        ' ' => r"\+|".to_owned(),
        _ => String::new(),
    };
    format!("(?:(?i-u:{percent}|{units})|{short}{literal})")
}

fn variable_name(name: &str) -> String {
    let name = name.trim_start_matches('-').replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_uppercase();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("SECRET_{name}") }
}

fn is_secret_name(name: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let anywhere = "SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE|CONNECTION_?STRING";
        let last = "(TOKEN|(API|ACCESS|PRIVATE|AUTH|APP)KEY)S?(_|$)";
        let word = "(^|_)(KEYS?|PASS|PAT|AUTH|BEARER|JWT|DSN|SIG|SIGNATURE|WEBHOOK)(_|$)|._PWD$";
        Regex::new(&[anywhere, last, word].join("|")).expect("a valid pattern")
    });
    // These say where a secret is or how it is used.
    const ABOUT_A_SECRET: [&str; 8] =
        ["_FILE", "_PATH", "_DIR", "_SOCK", "_TYPE", "_MODE", "_METHOD", "_NAME"];
    const NOT_A_SECRET: [&str; 4] = ["NO_", "SKIP_", "DISABLE_", "MAX_"];
    let name = name.trim_start_matches('-').replace(['-', '.'], "_").to_uppercase();
    SECRET.is_match(&name)
        && !NOT_A_SECRET.iter().any(|start| name.starts_with(start))
        && !ABOUT_A_SECRET.iter().any(|ending| name.ends_with(ending))
}

fn has_token_prefix(value: &str) -> bool {
    const PREFIXES: [&str; 12] = [
        "Bearer ",
        "sk-",
        "sk_live_",
        "ghp_",
        "gho_",
        "ghs_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "xoxp-",
        "AKIA",
        "eyJ",
    ];
    PREFIXES.iter().any(|prefix| value.starts_with(prefix))
}
