//! What one execution sends, and the traits by which a finding names its cause.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use super::{
    material::{Atom, Damage, INVALID_JSON, NESTING, NO_MESSAGE, NON_ASCII, Site},
    surface::{Call, CallKind, Member},
};
use crate::{
    case::wire::{Escape, Wire},
    judge::frame::LARGE,
};

/// From this many requests in flight, their number is taken to matter.
pub const CROWD: usize = 8;
/// A tool may take a larger number for seconds to wait, or for work to do.
const MODEST_NUMBER: f64 = 1.0;

const LONG: &str = "a long message";
const IN_PIECES: &str = "a message in pieces";
const SPLIT_CHARACTER: &str = "a cut inside a character";
const UNICODE_ESCAPES: &str = "\\u escapes";
const SEVERAL: &str = "several messages at once";

pub type Traits = BTreeSet<String>;

#[derive(Clone, Debug)]
pub enum Input {
    /// A valid request, in an unusual spelling or delivery.
    Delivered(Delivery),
    Damaged {
        call: Arc<Call>,
        damage: &'static Damage,
        site: Site,
        count: usize,
        is_joined: bool,
    },
    /// A message with another value in one member.
    Altered {
        member: Arc<Member>,
        value: Odd,
    },
    /// A request with a senseless HTTP header.
    Header {
        call: Arc<Call>,
        name: &'static str,
        value: Value,
    },
    Sequence {
        moves: Vec<Move>,
        is_joined: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub call: Arc<Call>,
    pub text: Text,
    pub place: Place,
    pub wire: Wire,
}

/// Some atoms, so many times over.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub atoms: Vec<&'static Atom>,
    pub times: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The response echoes it, on any server.
    Id,
    Meta,
    /// The call's free-text argument, or `_meta` if it has none.
    Argument,
}

#[derive(Clone, Debug)]
pub enum Odd {
    /// A template of the case language.
    Value(Value),
    Text(Text),
}

#[derive(Clone, Debug)]
pub enum Move {
    Send {
        call: Arc<Call>,
        times: usize,
    },
    /// Cancels the latest request, whether or not it has been answered.
    Cancel,
    Settle,
    Pause,
}

impl Text {
    pub fn of(atom: &'static Atom) -> Self {
        Self { atoms: vec![atom], times: 1 }
    }

    pub fn unit(&self) -> String {
        self.atoms.iter().map(|atom| atom.text).collect()
    }

    /// Its size as JSON.
    pub fn size(&self) -> usize {
        (Value::from(self.unit()).to_string().len() - 2) * self.times
    }

    pub fn is_ascii(&self) -> bool {
        self.atoms.iter().all(|atom| atom.text.is_ascii())
    }

    /// JSON has no other spelling for most control characters.
    pub fn needs_unicode_escape(&self) -> bool {
        self.atoms.iter().any(|atom| Value::from(atom.text).to_string().starts_with("\"\\u"))
    }

    fn traits(&self) -> impl Iterator<Item = &'static str> {
        self.atoms.iter().filter_map(|atom| atom.kind).chain((self.size() >= LARGE).then_some(LONG))
    }

    fn implied(&self) -> impl Iterator<Item = &'static str> {
        let may_split = !self.is_ascii() && self.size() >= LARGE;
        self.traits()
            .chain((!self.is_ascii()).then_some(NON_ASCII))
            .chain(may_split.then_some(SPLIT_CHARACTER))
            .chain(self.needs_unicode_escape().then_some(UNICODE_ESCAPES))
    }
}

impl Delivery {
    pub fn plain(call: Arc<Call>) -> Self {
        Self { call, text: Text::default(), place: Place::Id, wire: Wire::default() }
    }

    fn is_cut(&self) -> bool {
        !self.wire.cuts.is_empty() || self.wire.every.is_some() || self.wire.cut_characters
    }

    fn traits(&self) -> Vec<&'static str> {
        let wire = &self.wire;
        let splits_character = wire.cut_characters && !self.text.is_ascii();
        let of_wire = [
            (splits_character, SPLIT_CHARACTER),
            (self.is_cut() && !splits_character, IN_PIECES),
            (wire.order.is_some(), "another member order"),
            (wire.escape == Some(Escape::Slashes), "escaped slashes"),
            (wire.escape > Some(Escape::Slashes), UNICODE_ESCAPES),
            (wire.space.is_some() || wire.after.is_some(), "white space"),
            (wire.length.is_some(), LONG),
            (wire.header_case.is_some(), "the letter case of headers"),
        ];
        let of_text = self.text.traits().filter(|kind| !splits_character || *kind != NON_ASCII);
        of_wire.into_iter().filter_map(|(has, name)| has.then_some(name)).chain(of_text).collect()
    }
}

impl Input {
    pub fn plain(call: &Arc<Call>) -> Self {
        Self::Delivered(Delivery::plain(call.clone()))
    }

    /// Its traits, for a message.
    pub fn name(&self) -> String {
        let traits = Vec::from_iter(self.traits());
        if traits.is_empty() { "a plain request".to_owned() } else { traits.join(" + ") }
    }

    pub fn is_plain_tool_call(&self) -> bool {
        let Self::Delivered(Delivery { call, text, wire, .. }) = self else { return false };
        call.schema.is_some() && text.atoms.is_empty() && *wire == Wire::default()
    }

    /// Whether it calls a tool that does not declare itself read-only.
    pub fn may_write(&self) -> bool {
        match self {
            Self::Delivered(Delivery { call, .. })
            | Self::Damaged { call, .. }
            | Self::Header { call, .. } => call.may_write,
            Self::Altered { member, .. } => member.call.may_write,
            Self::Sequence { moves, .. } => moves.iter().filter_map(Move::call).any(|call| call.may_write),
        }
    }

    /// The same traffic as far as can be, with `probe` in place of each call that may write.
    pub fn without_writes(&self, probe: &Arc<Call>) -> Self {
        let mut input = self.clone();
        match &mut input {
            _ if !self.may_write() => {}
            Self::Delivered(delivery) => {
                delivery.call = probe.clone();
                delivery.place = if self.is_large() { Place::Meta } else { Place::Id };
            }
            Self::Damaged { call, .. } | Self::Header { call, .. } => *call = probe.clone(),
            Self::Altered { .. } => return Self::plain(probe),
            Self::Sequence { moves, .. } => {
                for step in moves {
                    if let Move::Send { call, .. } = step
                        && call.may_write
                    {
                        *call = probe.clone();
                    }
                }
            }
        }
        input
    }

    /// What sets the input apart from plain traffic.
    pub fn traits(&self) -> Traits {
        let (named, calls): (Vec<&str>, Vec<&Arc<Call>>) = match self {
            Self::Delivered(delivery) => (delivery.traits(), vec![&delivery.call]),
            Self::Damaged { call, damage, is_joined, .. } => {
                ([damage.kind].into_iter().chain(is_joined.then_some(SEVERAL)).collect(), vec![call])
            }
            Self::Altered { member, .. } => (vec![&member.label], Vec::new()),
            Self::Header { name, .. } => return Traits::from([format!("a bad {name} header")]),
            Self::Sequence { moves, .. } => {
                let calls = Vec::from_iter(moves.iter().filter_map(Move::call));
                let cancels = moves.iter().any(|it| matches!(it, Move::Cancel))
                    || calls.iter().any(|call| call.kind == CallKind::Slow);
                let sent: usize = moves.iter().map(Move::count).sum();
                let is_only_several = (2..CROWD).contains(&sent) && !cancels;
                let named = [
                    (cancels, "a cancellation"),
                    (sent >= CROWD, "many requests in flight"),
                    (is_only_several, SEVERAL),
                ];
                (named.into_iter().filter_map(|(has, name)| has.then_some(name)).collect(), calls)
            }
        };
        let labels = calls.into_iter().filter(|call| !call.is_probe).map(|call| call.label.as_str());
        named.into_iter().chain(labels).map(str::to_owned).collect()
    }

    /// Its traits, and the more general ones that it has on their account.
    pub fn implied_traits(&self) -> Traits {
        let mut implied = Vec::new();
        match self {
            Self::Delivered(delivery) => {
                implied.extend(delivery.text.implied());
                implied.extend(delivery.is_cut().then_some(IN_PIECES));
                implied.extend((delivery.is_cut() && !delivery.text.is_ascii()).then_some(SPLIT_CHARACTER));
            }
            Self::Damaged { damage, .. } => {
                implied.push(if damage.is_json { NO_MESSAGE } else { INVALID_JSON });
                implied.extend(self.is_large().then_some(LONG));
            }
            Self::Altered { member, value } => {
                implied.extend(member.is_envelope().then_some(NO_MESSAGE));
                if let Odd::Text(text) = value {
                    implied.extend(text.implied());
                }
            }
            Self::Header { .. } => {}
            Self::Sequence { .. } => implied.push(SEVERAL),
        }
        implied.extend(self.is_large().then_some(IN_PIECES));
        let call =
            if let Self::Altered { member, .. } = self { Some(member.call.label.clone()) } else { None };
        implied.into_iter().map(str::to_owned).chain(call).chain(self.traits()).collect()
    }

    pub fn is_large(&self) -> bool {
        match self {
            Self::Delivered(Delivery { text, wire, .. }) => text.size() >= LARGE || wire.length.is_some(),
            Self::Damaged { count, .. } => *count >= LARGE,
            Self::Altered { value: Odd::Text(text), .. } => text.size() >= LARGE,
            Self::Altered { value: Odd::Value(value), .. } => value.to_string().len() >= LARGE,
            _ => false,
        }
    }

    /// Whether a reply that quotes it may be nested too deep for our reader.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Damaged { damage, .. } if damage.kind == NESTING)
    }

    /// Whether a tool may be doing just what it was asked to by taking long, or by giving a huge result.
    pub fn has_large_number(&self) -> bool {
        let Self::Altered { member, value: Odd::Value(value) } = self else { return false };
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        member.is_argument() && number.is_some_and(|number| number.abs() > MODEST_NUMBER)
    }
}

impl Move {
    pub fn call(&self) -> Option<&Arc<Call>> {
        match self {
            Self::Send { call, .. } => Some(call),
            _ => None,
        }
    }

    fn count(&self) -> usize {
        match self {
            Self::Send { times, .. } => *times,
            _ => 0,
        }
    }
}
