//! Simpler variants of a failing plan, the boldest first.
//!
//! proptest's own shrinking takes hundreds of small steps within one strategy. Here each failure
//! costs a restart, and the best step often leads to another family: any garbage, in place of this.

use std::sync::Arc;

use super::{
    input::{Delivery, Input, Move, Odd, Place, Text},
    material::{ACCENTED, Damage, EMPTY_OBJECT, GARBAGE, LETTER, Site},
    script::Plan,
    surface::{Call, CallKind},
};
use crate::case::wire::{Escape, Wire};

/// Of each length.
const MAX_SELECTIONS: usize = 80;

pub fn simpler(plan: &Plan, probe: &Arc<Call>) -> Vec<Plan> {
    let with = |inputs| Plan { inputs, ..plan.clone() };
    let mut plans = Vec::from_iter(shorter(&plan.inputs).into_iter().map(with));
    if plan.lingers {
        plans.push(Plan { lingers: false, ..plan.clone() });
    }
    if plan.inputs.len() <= 4 {
        for (index, input) in plan.inputs.iter().enumerate() {
            let variants = variants(input, probe).into_iter();
            plans.extend(variants.map(|variant| with(replaced(&plan.inputs, index, variant))));
        }
    }
    plans
}

/// The list without one of its halves, then without one of its quarters, and so on.
fn shorter<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let sizes =
        std::iter::successors(Some(items.len() / 2), |size| Some(size / 2)).take_while(|size| *size > 0);
    let gaps = sizes.flat_map(|size| (0..items.len()).step_by(size).map(move |start| start..start + size));
    gaps.take(64).map(|gap| [&items[..gap.start], &items[gap.end.min(items.len())..]].concat()).collect()
}

fn replaced<T: Clone>(items: &[T], index: usize, item: T) -> Vec<T> {
    let mut items = items.to_vec();
    items[index] = item;
    items
}

fn fewer(count: usize) -> impl Iterator<Item = usize> {
    [1, count / 8, count / 2, count * 3 / 4].into_iter().filter(move |less| (1..count).contains(less))
}

fn variants(input: &Input, probe: &Arc<Call>) -> Vec<Input> {
    let alone = |damage: &'static Damage| Input::Damaged {
        call: probe.clone(),
        damage,
        site: Site::Alone,
        count: 0,
        is_joined: false,
    };
    let plain = |call: &Arc<Call>| Input::Delivered(Delivery::plain(call.clone()));
    let carrying =
        |text| Input::Delivered(Delivery { text, place: Place::Meta, ..Delivery::plain(probe.clone()) });
    let mut variants = vec![plain(probe)];
    match input {
        Input::Delivered(delivery) if input.traits().is_empty() && delivery.text.atoms.is_empty() => {
            variants.clear()
        }
        Input::Delivered(delivery) => {
            variants.extend(deliveries(delivery, probe).into_iter().map(Input::Delivered))
        }
        &Input::Damaged { ref call, damage, site, count, is_joined } => {
            let changed = |call: &Arc<Call>, count, is_joined| Input::Damaged {
                call: call.clone(),
                damage,
                site,
                count,
                is_joined,
            };
            variants.push(alone(if damage.is_json { &EMPTY_OBJECT } else { &GARBAGE }));
            if input.is_large() {
                let times = count * (damage.open.len() + damage.close.len());
                variants.push(carrying(Text { atoms: vec![&LETTER], times }));
            }
            variants.extend([changed(call, count, false), changed(probe, count, is_joined)]);
            let lower = damage.counts.iter().filter(|lower| **lower < count);
            variants.extend(lower.map(|lower| changed(call, *lower, is_joined)));
        }
        Input::Altered { member, value } => {
            if member.is_envelope() {
                variants.push(alone(&EMPTY_OBJECT));
            }
            variants.push(match member.call.kind {
                CallKind::Quick => plain(&member.call),
                _ => Input::Sequence {
                    moves: vec![Move::Send { call: member.call.clone(), times: 1 }],
                    is_joined: false,
                },
            });
            if let Odd::Text(text) = value {
                variants.push(carrying(text.clone()));
                let texts = texts(text).into_iter().map(Odd::Text);
                variants.extend(texts.map(|value| Input::Altered { member: member.clone(), value }));
            }
        }
        Input::Header { .. } => {}
        Input::Sequence { moves, is_joined } => {
            // One write arrives at once every time; several writes only now and then.
            let pair = vec![Move::Send { call: probe.clone(), times: 2 }];
            variants.push(Input::Sequence { moves: pair, is_joined: true });
            let sequences = sequences(moves, probe).into_iter();
            variants.extend(sequences.map(|moves| Input::Sequence { moves, is_joined: *is_joined }));
            variants.push(Input::Sequence { moves: moves.clone(), is_joined: true });
        }
    }
    variants
}

fn texts(text: &Text) -> Vec<Text> {
    let mut units = Vec::new();
    if text.atoms != [&LETTER] {
        units.push(&LETTER);
        if !text.is_ascii() {
            units.push(&ACCENTED);
        }
        if text.atoms.len() > 1 {
            units.extend(&text.atoms);
        }
    }
    let of_same_size = |atom| {
        let unit = Text::of(atom);
        Text { times: if text.times > 1 { text.size() / unit.size() } else { 1 }, ..unit }
    };
    let shortened = fewer(text.times).map(|times| Text { times, ..text.clone() });
    units.into_iter().map(of_same_size).chain(shortened).collect()
}

fn deliveries(delivery: &Delivery, probe: &Arc<Call>) -> Vec<Delivery> {
    let Delivery { text, wire, .. } = delivery;
    let plain = || Wire { sized: wire.sized, ..Wire::default() };
    let with = |text: &Text, wire| Delivery { text: text.clone(), wire, ..delivery.clone() };
    let mut variants = vec![with(text, Wire::default()), with(&Text::default(), wire.clone())];
    let place = if delivery.place == Place::Argument { Place::Id } else { delivery.place };
    variants.insert(0, Delivery { call: probe.clone(), place, ..delivery.clone() });

    if !wire.cuts.is_empty() || wire.every.is_some() || wire.cut_characters || text.times > 1 {
        variants.push(with(&Text::default(), Wire { cuts: vec![5], ..plain() }));
        if !text.is_ascii() {
            variants.push(with(&Text::of(&ACCENTED), Wire { cut_characters: true, ..plain() }));
        }
    }
    if text.needs_unicode_escape() {
        variants.push(with(&Text::of(&LETTER), Wire { escape: Some(Escape::Values), ..plain() }));
    }
    let alone = [
        Wire { order: wire.order, ..plain() },
        Wire { escape: wire.escape, ..plain() },
        Wire { space: wire.space.clone(), after: wire.after.clone(), ..plain() },
        Wire { header_case: wire.header_case, ..plain() },
    ];
    let single_cuts = wire.cuts.iter().map(|cut| Wire { cuts: vec![*cut], ..plain() });
    variants.extend(
        alone.into_iter().filter(|it| *it != plain()).chain(single_cuts).map(|wire| with(text, wire)),
    );
    if !text.atoms.is_empty() {
        variants.extend(texts(text).iter().map(|text| with(text, wire.clone())));
    }
    variants
}

fn sequences(moves: &[Move], probe: &Arc<Call>) -> Vec<Vec<Move>> {
    let probes = |times| Move::Send { call: probe.clone(), times };
    let mut variants = Vec::new();
    if moves.len() > 2 {
        variants.push(vec![probes(moves.len())]);
    }
    // A try that passes costs no restart, so the shortest selections come first.
    let mut selections = vec![(0, Vec::new())];
    for _ in 1..moves.len().min(4) {
        let extended = selections.iter().flat_map(|(from, chosen)| {
            (*from..moves.len()).map(|index| (index + 1, [chosen, &moves[index..=index]].concat()))
        });
        selections = extended.take(MAX_SELECTIONS).collect();
        variants.extend(selections.iter().map(|(_, chosen)| chosen.clone()));
    }
    variants.extend(shorter(moves));
    for (index, next) in moves.iter().enumerate() {
        if let Move::Send { call, times } = next {
            let smaller = fewer(*times).map(|times| Move::Send { call: call.clone(), times });
            variants.extend([probes(*times)].into_iter().chain(smaller).map(|it| replaced(moves, index, it)));
        }
    }
    variants
}
