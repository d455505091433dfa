//! Which names say that their value is a secret.

use std::sync::LazyLock;

use regex::Regex;

use crate::patterns::regex;

/// Values that stand where a secret would, such as the type in a schema.
const PLACEHOLDERS: &str = "0 1 true false yes no on off null none nil undefined required missing string number integer boolean object array";

/// Tokens that say where something is, or what is traded or parsed, and let nobody in.
static ORDINARY_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "PROGRESS|PAGE|PAGING|PAGINATION|NEXT|PREV(IOUS)?|CONTINUATION|CURSOR|SYNC|DELTA|RESUME|RESUMPTION\
                 |CANCEL(LATION)?|IDEMPOTENCY|FROM|TO|INPUT|OUTPUT|BASE|QUOTE|STOP|EOS|BOS|PAD";
    regex(&format!("(^|_)({kinds})_?TOKEN$"))
});

/// For a variable, flag, header or query parameter, which the user named. It errs towards masking.
pub(super) fn is_secret_setting(name: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let anywhere = "SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE|CONNECTION_?STRING";
        let last = "(TOKEN|(API|ACCESS|PRIVATE|AUTH|APP)KEY)S?(_|$)";
        let word = "(^|_)(KEYS?|PASS|PAT|AUTH|BEARER|JWT|DSN|SIG|SIGNATURE|WEBHOOK)(_|$)|._PWD$";
        regex(&[anywhere, last, word].join("|"))
    });
    // These say where a secret is or how it is used.
    const ABOUT_A_SECRET: [&str; 9] =
        ["_FILE", "_PATH", "_DIR", "_SOCK", "_TYPE", "_MODE", "_METHOD", "_NAME", "_METADATA"];
    const NOT_A_SECRET: [&str; 4] = ["NO_", "SKIP_", "DISABLE_", "MAX_"];
    let name = words(name);
    SECRET.is_match(&name)
        && !ORDINARY_TOKEN.is_match(&name)
        && !NOT_A_SECRET.iter().any(|start| name.starts_with(start))
        && !ABOUT_A_SECRET.iter().any(|ending| name.ends_with(ending))
}

/// For a member of a message, or a name in a log. There `key` or `signature` is mostly ordinary data.
pub fn is_secret_member(name: &str, value: &str) -> bool {
    static ALWAYS: LazyLock<Regex> = LazyLock::new(|| {
        let keys =
            "API|ACCESS|PRIVATE|SECRET|ACCOUNT|AUTH|APP|SIGNING|ENCRYPTION|MASTER|LICENSE|SUBSCRIPTION";
        regex(&format!("(PASSW(OR)?D|PASSPHRASE|SECRET|({keys})_?KEY|._PWD)$"))
    });
    static IF_LONG: LazyLock<Regex> =
        LazyLock::new(|| regex("(AUTHORIZATION|COOKIE|CONNECTION_?STRING|PASSWORD_?HASH)$"));
    static IF_ONE_LONG_WORD: LazyLock<Regex> =
        LazyLock::new(|| regex("(TOKEN|CREDENTIALS?|(^|_)(PASS|JWT|CODE_VERIFIER))$"));
    let (spelled, is_long) = (words(name), value.len() >= super::MIN_CHARACTERS);
    let is_variable = name == spelled && name.contains('_');
    let is_secret = ALWAYS.is_match(&spelled)
        || is_long && IF_LONG.is_match(&spelled)
        || is_long && is_variable && is_secret_setting(name)
        || is_long
            && !value.contains(' ')
            && IF_ONE_LONG_WORD.is_match(&spelled)
            && !ORDINARY_TOKEN.is_match(&spelled);
    is_secret && !is_placeholder(value) && !is_code(name, value)
}

/// Whether `value` only stands for a secret: a type, a flag, `<token>`, `***` or `${NAME}`.
pub(super) fn is_placeholder(value: &str) -> bool {
    static STAND_IN: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^((?i:bearer|basic) )?(<.*>|\[.*\]|\$\{.*|\$[A-Z][A-Z0-9_]*|[*.…\s]*)$"));
    STAND_IN.is_match(value) || PLACEHOLDERS.split(' ').any(|word| word.eq_ignore_ascii_case(value))
}

/// As in `password=password` and `api_key=args.api_key`, in a stack trace.
fn is_code(name: &str, value: &str) -> bool {
    value.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case(name))
}

/// `apiKey`, `api-key` and `--api.key` all as `API_KEY`.
fn words(name: &str) -> String {
    let (mut spelled, mut previous) = (String::new(), ' ');
    for character in name.trim_start_matches('-').chars() {
        if character.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spelled.push('_');
        }
        spelled.push(if character.is_ascii_alphanumeric() { character.to_ascii_uppercase() } else { '_' });
        previous = character;
    }
    spelled
}

/// The environment variable that stands for a secret called `name`.
pub(super) fn variable_name(name: &str) -> String {
    let name = name.trim_start_matches('-').replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_uppercase();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("SECRET_{name}") }
}
