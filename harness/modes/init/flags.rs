//! The flags that `init` was given, as settings that hold no secret.

use std::{collections::BTreeSet, ops::Range};

use crate::{config::project::writing, redact::Secrets};

const COMMAND: &str = "command";

#[derive(Default)]
pub struct Flags {
    pub text: String,
    /// The environment variables that stand for secrets in it.
    pub variables: BTreeSet<String>,
}

impl Flags {
    /// `typed` has each long flag with its value, and `command` the words after `--`.
    pub fn new(typed: &[(&str, Option<&str>)], command: &[String], secrets: &Secrets) -> Self {
        let mut flags = Self::default();
        let words = command.iter().map(|word| (COMMAND, Some(word.as_str())));
        let all: Vec<_> = words.chain(typed.iter().copied()).collect();
        for same in all.chunk_by(|left, right| left.0 == right.0) {
            let name = same[0].0;
            let values: Vec<String> =
                same.iter().map(|(_, value)| flags.spell(name, *value, secrets)).collect();
            flags.text += &match (name, &values[..]) {
                (COMMAND | "env" | "header" | "allow-tool", _) | (_, [_, _, ..]) => {
                    format!("{name} = [{}]\n", values.join(", "))
                }
                _ => format!("{name} = {}\n", values.concat()),
            };
        }
        flags
    }

    fn spell(&mut self, flag: &str, value: Option<&str>, secrets: &Secrets) -> String {
        let Some(value) = value else { return "true".to_owned() };
        let places = secrets_in(flag, value, secrets);
        self.variables.extend(places.iter().map(|(_, name)| name.clone()));
        writing::string(value, &places)
    }
}

fn secrets_in(flag: &str, value: &str, secrets: &Secrets) -> Vec<(Range<usize>, String)> {
    let whole = |name: &str| vec![(0..value.len(), name.to_owned())];
    match flag {
        "token" => return whole("MCP_CONFORM_TOKEN"),
        "client-secret" => return whole("MCP_CONFORM_CLIENT_SECRET"),
        _ => {}
    }
    // The token alone may be in a variable that the user has already.
    if let Some((_, token)) = value.split_once(": Bearer ")
        && let Some(name) = secrets.name_of(token)
    {
        return vec![(value.len() - token.len()..value.len(), name)];
    }
    secrets.find_in_word(value)
}
