//! Gives back the exemptions that a set does not need, by measuring it without them.
//!
//! It tries all exemptions of a protection at once, and then halves of those that cannot all go.

use crate::trim::candidates::{Candidate, gain};
use model::jobs::attribution::Risk;
use model::sweep::row::Interval;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

/// Each try is a build and a sweep.
const MOST_TRIES: usize = 10;
/// A group of harmless canaries is not tried if it is less than this share of the set.
const FEWEST_HARMLESS: f64 = 0.1;

pub type Set<'a> = Vec<&'a Candidate>;

/// How much more must be gained for a measurement like this one to show that the budget is kept.
/// If the interval is too wide for that, the aim is half of the budget.
pub fn shortfall(cost: Interval, budget_pct: f64) -> f64 {
    cost.value + cost.half_width().min(budget_pct / 2.0) - budget_pct
}

struct Group<'a> {
    /// All have one protection and one risk. The one that gains least comes first.
    members: Set<'a>,
    /// Samples rank the functions that have a protection, but not the protections of a function. So a
    /// whole group is tried whatever it is expected to gain.
    is_whole: bool,
}

pub struct GiveBack<'a> {
    budget_pct: f64,
    /// What the first set cost.
    first_cost: Interval,
    /// That set, and each smaller one that took its place.
    sets: Vec<Set<'a>>,
    /// Sets that were over the budget. Any subset of one will be over it too.
    too_small: Vec<Set<'a>>,
    /// The first is being tried.
    groups: VecDeque<Group<'a>>,
    tries: usize,
}

impl<'a> GiveBack<'a> {
    pub fn new(set: Set<'a>, cost: Interval, budget_pct: f64, too_small: Vec<Set<'a>>) -> Self {
        let mut by_kind = BTreeMap::<_, Set<'a>>::new();
        for &one in &set {
            by_kind.entry((one.risk, one.protection)).or_default().push(one);
        }
        let mut groups: Vec<Set<'a>> = by_kind.into_values().collect();
        for members in &mut groups {
            members.sort_by(|a, b| a.gain.total_cmp(&b.gain));
        }
        // The riskiest exemptions are given back first. Within one risk, those that gain least are.
        groups.sort_by(|a, b| gain(a.iter().copied()).total_cmp(&gain(b.iter().copied())));
        groups.sort_by_key(|members| Reverse(members[0].risk));
        let mut give_back = Self {
            budget_pct,
            first_cost: cost,
            sets: vec![set],
            too_small,
            groups: groups.into_iter().map(|members| Group { members, is_whole: true }).collect(),
            tries: 0,
        };
        give_back.skip_what_is_known();
        give_back
    }

    /// The smallest set so far.
    pub fn kept(&self) -> &Set<'a> {
        self.sets.last().expect("the first always stays")
    }

    /// The set to measure next.
    pub fn trial(&self) -> Option<Set<'a>> {
        if self.tries == MOST_TRIES {
            return None;
        }
        Some(self.without(self.groups.front()?))
    }

    /// Whether it stopped before all that might go were tried.
    pub fn is_cut_short(&self) -> bool {
        !self.groups.is_empty()
    }

    /// Records what the trial cost.
    pub fn tried(&mut self, cost: Interval) {
        let Some(group) = self.groups.pop_front() else { return };
        self.tries += 1;
        // Noise never takes a protection from a function that needs it.
        let shows_no_need = group.members[0].risk != Risk::Harmless
            && cost.low <= self.budget_pct
            && cost.low <= self.first_cost.high;
        if shortfall(cost, self.budget_pct) <= 0.0 || shows_no_need {
            self.sets.push(self.without(&group));
        } else {
            self.too_small.push(self.without(&group));
            self.halve(group);
        }
        self.skip_what_is_known();
    }

    /// Takes back the last step, after a longer measurement has shown it wrong. False if there was none.
    pub fn undo(&mut self) -> bool {
        let has_a_step = self.sets.len() > 1;
        if has_a_step {
            self.sets.pop();
        }
        has_a_step
    }

    fn without(&self, group: &Group<'a>) -> Set<'a> {
        self.kept().iter().copied().filter(|one| !group.members.contains(one)).collect()
    }

    fn skip_what_is_known(&mut self) {
        while self.groups.front().is_some_and(|group| self.is_needed(group))
            && let Some(group) = self.groups.pop_front()
        {
            self.halve(group);
        }
    }

    /// Whether it is known without measuring that a group cannot go.
    fn is_needed(&self, group: &Group<'a>) -> bool {
        let rest = self.without(group);
        let sure_gain: f64 = group.members.iter().map(|one| one.sure_gain).sum();
        rest.is_empty()
            || !group.is_whole && self.first_cost.low.max(0.0) + sure_gain > self.budget_pct
            || self.too_small.iter().any(|known| rest.iter().all(|one| known.contains(one)))
    }

    fn halve(&mut self, group: Group<'a>) {
        let (lower_gains, higher_gains) = group.members.split_at(group.members.len() / 2);
        let Some(first) = lower_gains.first() else { return };
        let mut halves = vec![lower_gains, higher_gains];
        if first.risk == Risk::Harmless {
            if (lower_gains.len() as f64) < FEWEST_HARMLESS * self.kept().len() as f64 {
                return;
            }
            // Counted calls rank canaries well, so the half that gains more is taken to be needed.
            halves.pop();
        }
        for half in halves {
            self.groups.push_back(Group { members: half.to_vec(), is_whole: false });
        }
    }
}
