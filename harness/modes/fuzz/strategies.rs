//! The properties, as strategies: one for each family of input. An input mostly has one odd trait,
//! so that little is left to shrink when each try costs a restart of the server.

use std::{collections::HashSet, sync::Arc};

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    strategy::{Union, ValueTree},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use sha2::{Digest, Sha256};

use super::{
    input::{CROWD, Delivery, Input, Move, Odd, Place, Text},
    material::{self, ATOMS, Atom, DAMAGES, Damage, HEADERS, LETTER, SIZES, Site},
    script,
    surface::{Call, CallKind, Member, Surface},
};
use crate::{
    case::wire::{Escape, Order, Wire},
    peer::client::HeaderCase,
    spec::{Revision, Transport},
};

/// Draws that may be spent on finding an input that has not been tried yet.
const MAX_REDRAWS: usize = 6;
const MAX_REMEMBERED: usize = 20_000;
/// A longer id would be kept for as long as its connection.
const MAX_ID_BYTES: usize = 150_000;

/// The order in which the families of `families` take turns. Those with the most to try get several.
const TURNS: [usize; 14] = [0, 1, 2, 3, 4, 5, 6, 2, 4, 5, 7, 2, 4, 8];

/// One strategy for each kind within a family.
type Kinds = Vec<BoxedStrategy<Input>>;

/// An endless series of inputs that depends on nothing but the seed and what the server offers.
struct Family {
    /// They are drawn from in turn, so that no kind is left to luck.
    kinds: Kinds,
    draws: usize,
    runner: TestRunner,
    tried: HashSet<[u8; 32]>,
}

pub struct Families {
    all: Vec<Family>,
    turns: usize,
}

impl Families {
    pub const COUNT: usize = 9;

    pub fn new(surface: &Surface, seed: u64, revision: Revision, transport: Transport) -> Self {
        let is_http = matches!(transport, Transport::Http | Transport::Sse);
        let requests = requests(surface);
        let headers: &[&str] = if is_http { HEADERS } else { &[] };
        let all: [Kinds; Self::COUNT] = [
            awkward_text(&requests),
            sequences(surface, &requests, if is_http { 24 } else { 100 }),
            damaged(surface),
            respelled(&requests, transport),
            surface.members.iter().map(altered).collect(),
            surface.arguments.iter().map(altered).collect(),
            in_pieces(&requests, is_http),
            long_or_mixed(&requests, transport),
            headers.iter().map(|name| bad_header(surface, name)).collect(),
        ];
        let family = |(index, kinds): (usize, Kinds)| {
            let seed = Sha256::digest(format!("{seed} {revision} {index}"));
            let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
            let config = Config { failure_persistence: None, ..Config::default() };
            let mut runner = TestRunner::new_with_rng(config, rng);
            let kinds = sample(&Just(kinds).prop_shuffle(), &mut runner);
            Family { kinds, draws: 0, runner, tried: HashSet::new() }
        };
        Self { all: all.into_iter().enumerate().map(family).collect(), turns: 0 }
    }

    /// The family whose turn it is, as a number below `COUNT`.
    pub fn next_turn(&mut self) -> usize {
        self.turns += 1;
        TURNS[(self.turns - 1) % TURNS.len()]
    }

    /// `None` if the family has nothing for this server.
    pub fn draw(&mut self, family: usize) -> Option<Input> {
        let Family { kinds, draws, runner, tried } = &mut self.all[family];
        let kind = kinds.get(draws.checked_rem(kinds.len())?)?;
        *draws += 1;
        if tried.len() >= MAX_REMEMBERED {
            tried.clear();
        }
        let is_new = |input: &Input| tried.insert(Sha256::digest(script::identity(input)).into());
        let new = (0..MAX_REDRAWS).map(|_| sample(kind, runner)).find(is_new);
        Some(new.unwrap_or_else(|| sample(kind, runner)))
    }
}

fn sample<S: Strategy>(strategy: &S, runner: &mut TestRunner) -> S::Value {
    strategy.new_tree(runner).expect("no strategy rejects").current()
}

type Calls = BoxedStrategy<Arc<Call>>;

/// One of the groups that are not empty, by weight, and then one of its calls.
fn weighted(groups: impl IntoIterator<Item = (u32, Vec<Arc<Call>>)>) -> Calls {
    let filled = groups.into_iter().filter(|(_, calls)| !calls.is_empty());
    Union::new_weighted(filled.map(|(weight, calls)| (weight, select(calls))).collect()).boxed()
}

fn taking_text(surface: &Surface) -> Vec<Arc<Call>> {
    surface.calls_of(CallKind::Quick).into_iter().filter(|call| call.text_argument.is_some()).collect()
}

fn requests(surface: &Surface) -> Calls {
    weighted([
        (4, vec![surface.probe.clone()]),
        (2, taking_text(surface)),
        (1, surface.calls_of(CallKind::Quick)),
    ])
}

fn atom() -> impl Strategy<Value = &'static Atom> + Clone {
    select(Vec::from_iter(ATOMS))
}

fn wide_atom() -> impl Strategy<Value = &'static Atom> {
    select(Vec::from_iter(ATOMS.iter().filter(|atom| !atom.text.is_ascii())))
}

fn short_text() -> impl Strategy<Value = Text> {
    prop_oneof![3 => vec(atom(), 1), 1 => vec(atom(), 2..5)].prop_map(|atoms| Text { atoms, times: 1 })
}

fn long_text(sizes: &'static [usize]) -> impl Strategy<Value = Text> {
    // With a letter between them, characters straddle a boundary of any alignment.
    let atoms = prop_oneof![
        3 => Just(vec![&LETTER]),
        2 => wide_atom().prop_map(|wide| vec![wide, wide, &LETTER]),
        1 => atom().prop_map(|atom| [vec![atom], vec![&LETTER; 30]].concat()),
    ];
    (atoms, select(sizes)).prop_map(|(atoms, size)| {
        let unit = Text { atoms, times: 1 };
        Text { times: size / unit.size(), ..unit }
    })
}

fn deliveries(
    requests: &Calls,
    parts: impl Strategy<Value = (Text, Wire)> + 'static,
) -> BoxedStrategy<Input> {
    let delivery = |(call, (text, wire), is_in_id): (Arc<Call>, (Text, Wire), bool)| {
        let place = match call.text_argument {
            Some(_) => Place::Argument,
            None if is_in_id && text.size() <= MAX_ID_BYTES => Place::Id,
            None => Place::Meta,
        };
        Input::Delivered(Delivery { call, text, place, wire })
    };
    (requests.clone(), parts, prop::bool::weighted(0.8)).prop_map(delivery).boxed()
}

fn awkward_text(requests: &Calls) -> Kinds {
    let single = |atom| deliveries(requests, Just((Text::of(atom), Wire::default())));
    let mixed = deliveries(requests, (short_text(), Just(Wire::default())));
    ATOMS.iter().map(single).chain(vec![mixed; 4]).collect()
}

fn spellings(transport: Transport) -> Vec<Wire> {
    let plain = Wire::default;
    // On stdio a line break would end the message, and for many readers so would a CR within it.
    let (spaces, endings): (&[&str], &[&str]) = match transport {
        Transport::Stdio => (&[" ", "\t"], &[" ", "\r"]),
        _ => (&[" ", "\t", "\n", "\r\n\r\n"], &[" ", "\n"]),
    };
    let escapes = [Escape::Slashes, Escape::NonAscii, Escape::Values, Escape::All];
    let mut wires = Vec::from([Order::Reversed, Order::Sorted].map(|it| Wire { order: Some(it), ..plain() }));
    wires.extend(escapes.map(|escape| Wire { escape: Some(escape), ..plain() }));
    wires.extend(spaces.iter().map(|space| Wire { space: Some(space.to_string()), ..plain() }));
    wires.extend(endings.iter().map(|after| Wire { after: Some(after.to_string()), ..plain() }));
    if matches!(transport, Transport::Http | Transport::Sse) {
        wires.extend(
            [HeaderCase::Lower, HeaderCase::Upper].map(|it| Wire { header_case: Some(it), ..plain() }),
        );
    }
    wires
}

fn respelled(requests: &Calls, transport: Transport) -> Kinds {
    let with_text = |wire: Wire| match wire.escape {
        None => deliveries(requests, Just((Text::default(), wire))),
        Some(Escape::NonAscii) => deliveries(requests, (wide_atom().prop_map(Text::of), Just(wire))),
        Some(_) => deliveries(requests, (short_text(), Just(wire))),
    };
    spellings(transport).into_iter().map(with_text).collect()
}

fn cutting(is_http: bool) -> impl Strategy<Value = Wire> {
    let offset = prop_oneof![3 => -30..45_i64, 1 => -1..2_i64, 1 => 45..400_i64];
    let cuts = prop_oneof![
        4 => vec(offset, 1..4).prop_map(|cuts| Wire { cuts, ..Wire::default() }),
        1 => (1..8_usize).prop_map(|size| Wire { every: Some(size), ..Wire::default() }),
    ];
    (cuts, any::<bool>()).prop_map(move |(wire, sized)| Wire { sized: sized && is_http, ..wire })
}

fn in_pieces(requests: &Calls, is_http: bool) -> Kinds {
    let inside_character = (wide_atom(), any::<bool>()).prop_map(move |(atom, sized)| {
        (Text::of(atom), Wire { cut_characters: true, sized: sized && is_http, ..Wire::default() })
    });
    vec![
        deliveries(requests, (Just(Text::default()), cutting(is_http))),
        deliveries(requests, (short_text(), cutting(is_http))),
        deliveries(requests, inside_character),
    ]
}

fn long_or_mixed(requests: &Calls, transport: Transport) -> Kinds {
    // A line that just fills a buffer, with or without its line break.
    let exact = (12..=16_u32, 0..4_usize)
        .prop_map(|(power, shift)| Wire { length: Some((1 << power) + 1 - shift), ..Wire::default() });
    let spelling = select(spellings(transport));
    let mixed = (spelling.clone(), spelling, cutting(false)).prop_map(|(one, other, cut)| Wire {
        order: one.order.or(other.order),
        escape: one.escape.or(other.escape),
        space: one.space.or(other.space),
        cuts: cut.cuts,
        ..one
    });
    let long = SIZES.chunks(2).map(|sizes| deliveries(requests, (long_text(sizes), Just(Wire::default()))));
    let exact = deliveries(requests, (Just(Text::default()), exact));
    long.chain(vec![exact; 2]).chain(vec![deliveries(requests, (short_text(), mixed)); 5]).collect()
}

fn damaged(surface: &Surface) -> Kinds {
    let calls = weighted([(2, vec![surface.probe.clone()]), (1, taking_text(surface))]);
    let kind = |damage: &'static Damage| {
        let probe = surface.probe.clone();
        let input = move |(site, count, call, is_joined)| {
            let call = if matches!(site, Site::Value | Site::Text) { call } else { probe.clone() };
            Input::Damaged { call, damage, site, count, is_joined }
        };
        (select(damage.sites), select(damage.counts), calls.clone(), prop::bool::weighted(0.1))
            .prop_map(input)
            .boxed()
    };
    DAMAGES.iter().map(kind).collect()
}

fn altered(member: &Arc<Member>) -> BoxedStrategy<Input> {
    let mistyped = select(material::of_other_types(&member.usual)).prop_map(Odd::Value);
    let edges = material::edges(&member.usual, &member.schema);
    let likeliest = edges[..2].to_vec();
    let edges = prop_oneof![select(likeliest), select(edges)].prop_map(Odd::Value);
    let texts = prop_oneof![8 => short_text(), 1 => long_text(&SIZES[..3])].prop_map(Odd::Text);
    // Most SDKs check the types of arguments, so what gets past the schema is more likely to do harm.
    let (wrong, right) = if member.is_argument() { (2, 3) } else { (6, 1) };
    let value = match member.usual.is_string() {
        // These go into HTTP headers as they are, where odd text would break the request itself.
        true if member.is_envelope() => mistyped.boxed(),
        true => prop_oneof![wrong => mistyped, right => edges, right => texts].boxed(),
        false => prop_oneof![wrong => mistyped, right => edges].boxed(),
    };
    let member = member.clone();
    value.prop_map(move |value| Input::Altered { member: member.clone(), value }).boxed()
}

fn bad_header(surface: &Surface, name: &'static str) -> BoxedStrategy<Input> {
    let call = surface.probe.clone();
    select(material::header_values())
        .prop_map(move |value| Input::Header { call: call.clone(), name, value })
        .boxed()
}

fn sequences(surface: &Surface, requests: &Calls, most_in_flight: usize) -> Kinds {
    let send = |call| Move::Send { call, times: 1 };
    let others = weighted([
        (3, surface.calls_of(CallKind::Notification)),
        (3, surface.calls_of(CallKind::Slow)),
        (1, surface.calls_of(CallKind::Stray)),
        (1, surface.calls_of(CallKind::Handshake)),
    ]);
    let any_move = prop_oneof![
        6 => requests.clone().prop_map(send),
        5 => others.prop_map(send),
        3 => Just(Move::Cancel),
        1 => Just(Move::Settle),
        1 => Just(Move::Pause),
    ];
    let size = prop_oneof![CROWD..=24, Just(most_in_flight)];
    let crowd = (requests.clone(), size).prop_map(|(call, times)| vec![Move::Send { call, times }]);
    // A request that is cancelled while it runs or after its answer, once or twice.
    let target = prop_oneof![
        requests.clone(),
        weighted([(4, surface.calls_of(CallKind::Slow)), (1, vec![surface.probe.clone()])])
    ];
    let between = select(vec![Vec::new(), vec![Move::Pause], vec![Move::Settle]]);
    let cancelled = (target, between, 1..3_usize).prop_map(move |(call, between, times)| {
        [vec![send(call)], between, vec![Move::Cancel; times]].concat()
    });
    let kinds = [
        vec(any_move.clone(), 2..5).boxed(),
        vec(any_move.clone(), 3..7).boxed(),
        vec(any_move, 5..14).boxed(),
        cancelled.boxed(),
        crowd.boxed(),
        vec(requests.clone().prop_map(send), CROWD..20).boxed(),
    ];
    let sequence = |(moves, is_joined)| Input::Sequence { moves, is_joined };
    kinds.map(|moves| (moves, prop::bool::weighted(0.6)).prop_map(sequence).boxed()).into()
}
