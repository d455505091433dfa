//! JSON as its grammar defines it, without the limits of a 64-bit number or a Rust string.

use std::{borrow::Cow, collections::HashMap, sync::LazyLock};

use jsonschema::json::JsonNumber;
use regex::{Captures, Regex};
use serde_json::{Number, Value, json, value::RawValue};

/// Equality under which `1` and `1.0` are the same, and numbers of any size are exact.
pub use jsonschema::json::cmp::equal;

use crate::patterns::regex;

/// The most digits that any program prints for a double.
const DOUBLE_DIGITS: usize = 17;
/// `serde_json` takes an object whose first name begins like this for one of its own types.
const RESERVED_OBJECT: &str = r#"\{\s*"\$serde_json::private::"#;

/// Reads any JSON that is nested no deeper than 128. A double gets its shortest spelling, so that
/// `0.50` and `5e-1` are the same `Value`; other numbers keep every digit.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let mut value = serde_json::from_str(&readable(text))?;
    respell_doubles(&mut value);
    Ok(value)
}

/// `text` with U+FFFD for what is valid JSON and yet refused by `serde_json`: half of a surrogate
/// pair, and the `$` of a name that it reserves.
pub fn readable(text: &str) -> Cow<'_, str> {
    static SUSPECT: LazyLock<Regex> = LazyLock::new(|| regex(r"\\u[dD][89a-fA-F]|\$serde_json"));
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}";
        let half = r"\\ud[89a-f][0-9a-f]{2}";
        regex(&format!(r"(?<reserved>{RESERVED_OBJECT})|(?i:{pair}|(?<half>{half}))|\\."))
    });
    if !SUSPECT.is_match(text) {
        return Cow::Borrowed(text);
    }
    TOKEN.replace_all(text, |token: &Captures| {
        if token.name("half").is_some() {
            r"\ufffd".to_owned()
        } else if token.name("reserved").is_some() {
            token[0].replace('$', r"\ufffd")
        } else {
            token[0].to_owned()
        }
    })
}

/// The members of `text` down to `depth`, however deep or wide the rest is. Arrays, and objects
/// further down, come out empty.
pub fn outline(text: &str, depth: usize) -> Option<Value> {
    match text.trim_start().bytes().next()? {
        b'{' if depth > 0 => {
            let members: HashMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            members.into_iter().map(|(name, inner)| Some((name, outline(inner.get(), depth - 1)?))).collect()
        }
        b'{' => Some(json!({})),
        b'[' => Some(json!([])),
        _ => parse(text).ok(),
    }
}

fn respell_doubles(value: &mut Value) {
    match value {
        Value::Number(number) => {
            if let Some(respelled) = as_double(number).and_then(Number::from_f64) {
                *number = respelled;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(respell_doubles),
        Value::Object(members) => members.values_mut().for_each(respell_doubles),
        _ => {}
    }
}

/// The double that `number` spells, if it has a fraction or an exponent and a double can hold it.
pub fn as_double(number: &Number) -> Option<f64> {
    if !number.is_f64() {
        return None;
    }
    let mantissa = number.as_str().split(['e', 'E']).next()?;
    let digits = mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    let double = number.as_f64()?;
    let has_underflowed = double == 0.0 && digits > 0;
    (digits <= DOUBLE_DIGITS && !has_underflowed).then_some(double)
}

/// The nearest double, which is infinite for a number such as `1e400`.
pub fn approximate(value: &Value) -> Option<f64> {
    value.as_number()?.as_str().parse().ok()
}

/// Whether the number `left` is below the number `right`.
pub fn is_less(left: &Value, right: &Value) -> bool {
    if approximate(left) != approximate(right) {
        return approximate(left) < approximate(right);
    }
    // The validator has the exact arithmetic for numbers that are the same double.
    left != right && jsonschema::is_valid(&json!({"exclusiveMaximum": right}), left)
}

/// Whether `value` is a whole number, however it is spelled.
pub fn is_integer(value: &Value) -> bool {
    value.as_number().is_some_and(JsonNumber::is_integer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_beyond_a_double_keep_every_digit() {
        let long = "7".repeat(321);
        let text = format!("[1e+400,-1e-400,1e+999999999,{long},18446744073709551617,0.1234567890123456789]");
        assert_eq!(parse(&text).unwrap().to_string(), text);
    }

    #[test]
    fn a_double_is_the_same_value_in_any_spelling() {
        let read = parse("[0.50, 5e-1, 1e-07, 1E2, 0.10000000000000001, 0.00]").unwrap();
        assert_eq!(read, json!([0.5, 0.5, 1e-7, 100.0, 0.1, 0.0]));
    }

    #[test]
    fn integers_are_told_at_any_size() {
        for (text, is_whole) in
            [("2.0", true), ("1e400", true), ("1e999999999", true), ("1e-400", false), ("2.5", false)]
        {
            assert_eq!(is_integer(&parse(text).unwrap()), is_whole, "{text}");
        }
    }

    #[test]
    fn numbers_that_are_the_same_double_are_still_ordered() {
        for (low, high) in
            [("1", "1.5"), ("18446744073709551616", "18446744073709551617"), ("1e400", "2e400")]
        {
            let (low, high) = (parse(low).unwrap(), parse(high).unwrap());
            assert!(is_less(&low, &high) && !is_less(&high, &low) && !is_less(&low, &low), "{low}");
        }
    }

    #[test]
    fn a_name_that_the_parser_reserves_is_an_ordinary_member() {
        for name in ["Number", "RawValue"] {
            let read = parse(&format!(r#"{{ "$serde_json::private::{name}": "x", "a": 1}}"#)).unwrap();
            assert_eq!(read["a"], 1);
        }
    }

    #[test]
    fn an_outline_is_read_at_any_depth() {
        let text = format!(r#"{{"id":1,"result":{{"a":{}{}}}}}"#, "[".repeat(9_999), "]".repeat(9_999));
        assert_eq!(outline(&text, 2), Some(json!({"id": 1, "result": {"a": []}})));
        assert_eq!(outline(&text[..text.len() - 3], 2), None);
    }
}
