//! Fills the HTML, XML and SVG templates. Every value is made inert here, and escaped by the engine.

use std::collections::BTreeMap;

use minijinja::{AutoEscape, Environment, Value, syntax::SyntaxConfig};

use crate::redact::text::inert;

const TEMPLATES: [(&str, &str); 7] = [
    ("badge.svg", include_str!("templates/badge.svg")),
    ("filters.js", include_str!("templates/filters.js")),
    ("junit.xml", include_str!("templates/junit.xml")),
    ("page.html", include_str!("templates/page.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("report.html", include_str!("templates/report.html")),
    ("style.css", include_str!("templates/style.css")),
];

pub fn fill(name: &str, context: &serde_json::Value) -> String {
    let render = || {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        let mut syntax = SyntaxConfig::builder();
        environment
            .set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?);
        for (name, source) in TEMPLATES {
            // A report is the same, whichever line ends the source was checked out with.
            environment.add_template_owned(name, source.replace('\r', ""))?;
        }
        environment.get_template(name)?.render(inert_value(context))
    };
    // The engine also escapes slashes, which only stops people from searching for a requirement.
    render().expect("the embedded templates fit their contexts").replace("&#x2f;", "/")
}

fn inert_value(value: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::UNDEFINED,
        Json::Bool(flag) => Value::from(*flag),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::from),
        Json::String(text) => Value::from(text.split('\n').map(inert).collect::<Vec<_>>().join("\n")),
        Json::Array(items) => Value::from(items.iter().map(inert_value).collect::<Vec<_>>()),
        Json::Object(members) => Value::from(
            members
                .iter()
                .map(|(name, member)| (name.clone(), inert_value(member)))
                .collect::<BTreeMap<_, _>>(),
        ),
    }
}
