//! What `for_each` loops over.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Collection {
    /// Permitted tools: `name`, `arguments` and `definition`.
    Tools,
    /// Those whose call succeeded, quickly and without asking for anything.
    QuickTools,
    /// Those that reported progress, the quickest first.
    ProgressTools,
    /// Those that took time: first those that reported progress, then the quickest.
    SlowTools,
    /// Those that asked for sampling, roots or elicitation.
    AskingTools,
    /// Those with an `x-mcp-header` annotation.
    HeaderTools,
    /// Those that may run as a task.
    TaskTools,
    /// `name`, `arguments` and `definition`.
    Prompts,
    /// Prompts with a required argument, whose name is `argument`.
    PromptsWithArguments,
    /// `name` and `uri` are both the URI.
    Resources,
    /// `name` is the template, `uri` an expansion of it, and `argument` its first variable.
    Templates,
    /// The list methods that the server serves: `name` is the method.
    Lists,
    /// One request of each kind that has no effects: `name` is the method, beside `params`.
    HarmlessMethods,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "WrittenSource")]
pub enum Source {
    Found(Collection),
    Given(Vec<Value>),
}

/// The name of something that the server offers, or a list of values.
struct WrittenSource;

impl JsonSchema for WrittenSource {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "ForEach".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [generator.subschema_for::<Collection>(), {"type": "array", "minItems": 1}]})
    }
}

impl TryFrom<Value> for Source {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        match written {
            Value::Array(items) if items.is_empty() => Err("`for_each` has no items".to_owned()),
            Value::Array(items) => Ok(Self::Given(items)),
            name => Collection::deserialize(name).map(Self::Found).map_err(|error| error.to_string()),
        }
    }
}

impl Source {
    pub fn needs_first_calls(&self) -> bool {
        use Collection::{AskingTools, HeaderTools, ProgressTools, QuickTools, SlowTools, TaskTools};
        matches!(
            self,
            Self::Found(
                Collection::HarmlessMethods
                    | QuickTools
                    | ProgressTools
                    | SlowTools
                    | AskingTools
                    | HeaderTools
                    | TaskTools
            )
        )
    }

    /// Whether the items are things of the server's, each of which may be at fault by itself.
    pub fn names_subjects(&self) -> bool {
        matches!(self, Self::Found(collection) if !matches!(collection, Collection::Lists | Collection::HarmlessMethods))
    }
}
