//! Turns written steps into steps, and finds the mistakes that their types cannot show before anything is sent.

use serde_json::Value;

use super::{
    client_form,
    format::{Close, Script},
    pattern::Pattern,
    server_form,
    step::{Action, Body, ServerAction, Step},
    template::{self, Rendered},
    yaml_file::Mistake,
};
use crate::spec::Role;

/// Takes the steps out of a script that is played to `side`.
pub fn take_steps(script: &mut Script, side: Role) -> Result<Vec<Step>, Mistake> {
    let mut scope = Scope::new(script, side).map_err(|cause| (None, cause))?;
    let mut steps = Vec::new();
    for written in std::mem::take(&mut script.written_steps) {
        let line = written.referenced.line();
        let form = match side {
            Role::Server => server_form::check_step(&written.value),
            Role::Client => client_form::check_step(&written.value, steps.is_empty()),
        };
        form.map_err(|cause| (Some(line), cause))?;
        let step = Step::new(written.value, line);
        scope.add(&step).map_err(|cause| (Some(line), cause))?;
        steps.push(step);
    }
    Ok(steps)
}

/// What the heading and the earlier steps have defined.
struct Scope {
    side: Role,
    variables: Vec<String>,
    names: Vec<String>,
    has_sent: bool,
}

impl Scope {
    fn new(script: &Script, side: Role) -> Result<Self, String> {
        match (&script.procedure, script.written_steps.is_empty()) {
            (None, true) => return Err("the case has no steps".to_owned()),
            (Some(_), false) => return Err("a case has `steps` or a `procedure`, not both".to_owned()),
            _ => {}
        }
        let given = match side {
            Role::Server => server_form::check_heading(script).map(|()| server_form::VARIABLES)?,
            Role::Client => client_form::check_heading(script).map(|()| client_form::VARIABLES)?,
        };
        let mut variables: Vec<String> = given.iter().map(|name| name.to_string()).collect();
        if script.for_each.is_some() {
            variables.push("item".to_owned());
        }
        variables.extend(script.oauth.as_ref().map(|_| "oauth".to_owned()));
        let mut scope = Self { side, variables, names: Vec::new(), has_sent: false };
        scope.check_variables(&script.subject.as_deref().into())?;
        if side == Role::Client {
            let answers = script.answers.clone().into();
            let checked = Rendered::new(&answers, None).and_then(|_| scope.check_variables(&answers));
            checked.map_err(|cause| format!("`answers`: {cause}"))?;
            if let Some(mut oauth) = script.oauth.clone() {
                let templates =
                    oauth.templates().map(std::mem::take).into_iter().chain(script.context.clone());
                templates.map(Value::Object).try_for_each(|members| scope.check_variables(&members))?;
            }
            scope.variables.push("usual".to_owned());
        }
        Ok(scope)
    }

    fn add(&mut self, step: &Step) -> Result<(), String> {
        for id in step.all_proven() {
            if self.side == Role::Client && !id.row().binds(Role::Client) {
                return Err(format!("`{id}` is no requirement of a client"));
            }
        }
        self.check_action(&step.action)?;
        for pattern in step.patterns() {
            Pattern::compile(pattern, None)?;
        }
        for template in step.templates() {
            self.check_variables(template)?;
        }
        self.has_sent |= matches!(step.action, Action::Send(_) | Action::Close(Close::Session));
        self.names.extend(step.name.clone());
        self.variables.extend(step.name.clone());
        if let Some(expectation) = step.expectation() {
            self.variables.extend(expectation.capture.keys().cloned());
        }
        Ok(())
    }

    fn check_action(&self, action: &Action) -> Result<(), String> {
        match action {
            Action::Send(sending) => {
                match &sending.body {
                    Some(Body::Request(message) | Body::Message(message)) => {
                        _ = Rendered::new(message, None)?
                    }
                    Some(Body::Raw(raw)) => _ = template::chunks(raw, None)?,
                    None => {}
                }
                sending.wire.as_ref().map_or(Ok(()), |wire| wire.check())
            }
            Action::Expect(expectation) => {
                let is_about_reply = match self.side {
                    Role::Server => !expectation.names_method(),
                    Role::Client => expectation.names_outcome(),
                };
                if is_about_reply && !self.has_sent {
                    return Err("nothing has been sent that this could be the reply to".to_owned());
                }
                expectation.to.as_ref().map_or(Ok(()), |name| self.check_name(name))
            }
            Action::Server(ServerAction::Like(name) | ServerAction::Cancel(name)) => self.check_name(name),
            Action::Server(ServerAction::Answer(answer)) => Rendered::new(answer, None).map(drop),
            Action::Server(ServerAction::Answered) | Action::Alive | Action::Close(_) | Action::Wait(_) => {
                Ok(())
            }
        }
    }

    fn check_name(&self, name: &String) -> Result<(), String> {
        if self.names.contains(name) {
            Ok(())
        } else {
            Err(format!("no earlier step is named `{name}` with `as`"))
        }
    }

    fn check_variables(&self, value: &Value) -> Result<(), String> {
        match template::variables_in(value).iter().find(|name| !self.variables.contains(name)) {
            Some(name) => Err(format!(
                "no variable is named `{name}` here; there are {}. For the text itself write `$${{{name}}}`",
                self.variables.join(", ")
            )),
            None => Ok(()),
        }
    }
}
