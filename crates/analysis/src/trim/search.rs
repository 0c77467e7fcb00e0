//! Decides which set of exemptions to measure next, from what the earlier sets cost.

use crate::trim::candidates::{Candidate, exemptions, gain};
use crate::trim::give_back::{GiveBack, Set, shortfall};
use model::jobs::attribution::Risk;
use model::profile::exempt::Exemptions;
use model::sweep::row::Interval;

/// After this many sets, the search takes the smallest that fitted, or every candidate if none did.
const MOST_TRIES: usize = 5;
/// The first set aims at this share of the budget.
const FIRST_AIM: f64 = 0.85;
/// A set grows by this many times its shortfall, because its expected gains were too high before.
const GROWTH_FACTOR: f64 = 1.25;
/// A smaller set is tried only if it has at most this share of the functions.
const WORTH_TRYING: f64 = 0.9;

struct Tried<'a> {
    set: Vec<&'a Candidate>,
    /// It is 0 or less if the set fits.
    shortfall: f64,
}

pub struct Search<'a> {
    candidates: &'a [Candidate],
    budget_pct: f64,
    set: Vec<&'a Candidate>,
    /// The smallest set that seemed to fit.
    fitting: Option<Tried<'a>>,
    /// The largest set that did not fit. At first that is the empty set.
    too_small: Tried<'a>,
    tries: usize,
    is_settled: bool,
    measured: Vec<(Set<'a>, Interval)>,
    /// Once a set is settled on, this finds the exemptions that it does not need.
    give_back: Option<GiveBack<'a>>,
}

impl<'a> Search<'a> {
    /// There is at least one candidate, and the cost is over the budget.
    pub fn new(candidates: &'a [Candidate], whole: Interval, budget_pct: f64) -> Self {
        let mut search = Self {
            candidates,
            budget_pct,
            set: Vec::new(),
            fitting: None,
            too_small: Tried { set: Vec::new(), shortfall: whole.value - FIRST_AIM * budget_pct },
            tries: 0,
            is_settled: false,
            measured: Vec::new(),
            give_back: None,
        };
        let needed = search
            .too_small
            .shortfall
            .min(gain(candidates.iter().filter(|one| one.risk < Risk::InVain)));
        // The harmless exemptions are tried first, even if they are not expected to be enough.
        let harmless = search.harmless_gain();
        search.set = choose(
            candidates,
            if harmless > needed / 10.0 { needed.min(harmless) } else { needed },
        );
        search
    }

    /// The set to try next, or, once it is settled, the one to confirm.
    pub fn exemptions(&self) -> Exemptions {
        exemptions(self.set.iter().copied())
    }

    /// A lone candidate leaves nothing to choose.
    pub fn is_settled(&self) -> bool {
        self.is_settled || self.candidates.len() == 1
    }

    /// Whether the set may hold exemptions that it does not need, as there were too many to try.
    pub fn is_cut_short(&self) -> bool {
        self.give_back.as_ref().is_some_and(GiveBack::is_cut_short)
    }

    /// Records what the set cost, and chooses the next one.
    pub fn tried(&mut self, cost: Interval) {
        self.measured.push((self.set.clone(), cost));
        match &mut self.give_back {
            Some(give_back) => give_back.tried(cost),
            None => {
                self.resize(cost);
                if self.is_settled {
                    self.give_back = self.start_giving_back();
                }
            }
        }
        if let Some(give_back) = &self.give_back {
            let trial = give_back.trial();
            self.is_settled = trial.is_none();
            self.set = trial.unwrap_or_else(|| give_back.kept().clone());
        }
    }

    /// `None` if the set is over the budget as it is.
    fn start_giving_back(&self) -> Option<GiveBack<'a>> {
        let &(_, cost) = self.measured.iter().rfind(|(set, _)| *set == self.set)?;
        let over = self.measured.iter().filter(|(_, cost)| cost.low > self.budget_pct);
        let too_small = over.map(|(set, _)| set.clone()).collect();
        (cost.low <= self.budget_pct)
            .then(|| GiveBack::new(self.set.clone(), cost, self.budget_pct, too_small))
    }

    /// Takes a larger set in place of the settled one, which turned out to cost too much. False if there
    /// is none that may be taken.
    pub fn refuted(&mut self, cost: Interval) -> bool {
        self.measured.push((self.set.clone(), cost));
        if let Some(give_back) = &mut self.give_back
            && give_back.undo()
        {
            self.set = give_back.kept().clone();
            return true;
        }
        self.give_back = None;
        self.grow(cost)
    }

    /// Grows or shrinks the set by the expected gains, until it just fits.
    fn resize(&mut self, cost: Interval) {
        self.tries += 1;
        let tried = Tried { set: self.set.clone(), shortfall: self.shortfall(cost) };
        if tried.shortfall <= 0.0 {
            self.fitting = Some(tried);
        } else {
            self.too_small = tried;
        }
        let Some(fitting) = &self.fitting else {
            self.is_settled = !self.grow(cost);
            return;
        };
        let between = self.between(fitting);
        let is_smaller = between.len() as f64 <= WORTH_TRYING * fitting.set.len() as f64;
        self.is_settled =
            !is_smaller || between.len() <= self.too_small.set.len() || self.tries >= MOST_TRIES;
        self.set = if self.is_settled { fitting.set.clone() } else { between };
    }

    /// The set that should just fit, interpolated between the two nearest that were measured.
    fn between(&self, fitting: &Tried<'a>) -> Vec<&'a Candidate> {
        let least = gain(self.too_small.set.iter().copied());
        let most = gain(fitting.set.iter().copied());
        let share = self.too_small.shortfall / (self.too_small.shortfall - fitting.shortfall);
        // A set close to one that was too small would most likely be too small as well.
        choose(self.candidates, least + share.max(0.4) * (most - least))
    }

    /// Takes a larger set in place of one that cost too much. False if there is none that may be taken.
    fn grow(&mut self, cost: Interval) -> bool {
        let has_harmless_left = self
            .candidates
            .iter()
            .any(|one| one.risk == Risk::Harmless && !self.set.contains(&one));
        // Only a cost that is clearly over the budget takes a protection from a function that needs it.
        if self.set.len() == self.candidates.len()
            || !has_harmless_left && cost.low <= self.budget_pct
        {
            return false;
        }
        let mut needed = gain(self.set.iter().copied()) + GROWTH_FACTOR * self.shortfall(cost);
        if self.tries >= MOST_TRIES {
            needed = f64::INFINITY;
        }
        let promising: Vec<_> =
            self.candidates.iter().filter(|one| one.risk < Risk::InVain).collect();
        if promising.iter().any(|one| !self.set.contains(one)) {
            needed = needed.min(gain(promising));
        }
        if has_harmless_left && self.set.iter().all(|one| one.risk == Risk::Harmless) {
            needed = needed.min(self.harmless_gain());
        }
        self.too_small = Tried { set: self.set.clone(), shortfall: self.shortfall(cost) };
        self.fitting = None;
        self.is_settled = false;
        self.set = choose(self.candidates, needed);
        true
    }

    fn harmless_gain(&self) -> f64 {
        gain(self.candidates.iter().filter(|one| one.risk == Risk::Harmless))
    }

    fn shortfall(&self, cost: Interval) -> f64 {
        shortfall(cost, self.budget_pct)
    }
}

/// The fewest candidates that are expected to gain what is needed, or all if that is not possible.
/// A risky candidate is taken only if all the safer ones together cannot gain enough.
fn choose(candidates: &[Candidate], mut needed: f64) -> Vec<&Candidate> {
    let mut set = Vec::new();
    for risk in [Risk::InVain, Risk::WholeFile, Risk::Exposed, Risk::Harmless] {
        let by_safer = gain(candidates.iter().filter(|one| one.risk < risk));
        for one in candidates.iter().filter(|one| one.risk == risk) {
            if needed - by_safer > 1e-9 {
                needed -= one.gain;
                set.push(one);
            }
        }
    }
    set
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::profile::exempt::Protection;

    fn canary(name: &str, gain: f64, risk: Risk) -> Candidate {
        let names = vec![name.to_owned()];
        Candidate { protection: Protection::Ssp, names, sure_gain: 0.0, gain, risk }
    }

    #[test]
    fn an_exposed_function_is_exempted_only_when_the_others_are_not_enough() {
        let all = [
            canary("F", 4.0, Risk::WholeFile),
            canary("A", 3.0, Risk::Exposed),
            canary("b", 1.0, Risk::Harmless),
            canary("C", 0.9, Risk::Exposed),
            canary("d", 0.5, Risk::Harmless),
            canary("e", 0.25, Risk::Harmless),
        ];
        for (needed, expected) in [
            (0.0, ""),
            (1.2, "bd"),
            (1.75, "bde"),
            (2.0, "A"),
            (3.5, "Ab"),
            (5.5, "ACbde"),
            (6.0, "FA"),
            (20.0, "FACbde"),
        ] {
            let chosen: String = choose(&all, needed).iter().map(|one| &*one.names[0]).collect();
            assert_eq!(chosen, expected, "{needed}");
        }
    }

    /// The size of the set that is settled on, if each candidate really gains so many times its estimate.
    fn settled(factor: f64, budget_pct: f64) -> usize {
        let all: Vec<_> = (1..=100)
            .map(|rank| canary(&rank.to_string(), 2.0 / f64::from(rank), Risk::Harmless))
            .collect();
        let mut search = Search::new(&all, Interval::around(11.0, 0.1), budget_pct);
        while !search.is_settled() {
            search.tried(Interval::around(11.0 - factor * gain(search.set.iter().copied()), 0.1));
        }
        search.set.len()
    }

    #[test]
    fn a_set_grows_and_shrinks_until_it_just_fits() {
        // The fewest that fit are 20, 7 and 51, and no set fits the last budget.
        let sizes = [settled(1.0, 4.0), settled(1.4, 4.0), settled(0.787, 4.0), settled(1.0, 0.2)];
        assert!(
            [20..=22, 7..=9, 51..=60, 100..=100]
                .iter()
                .zip(sizes)
                .all(|(range, size)| range.contains(&size)),
            "{sizes:?}"
        );
    }

    /// What is settled on for a budget of 2%. Each candidate has its expected gain and its true one.
    fn needed(table: &[(Protection, &str, f64, f64)], half_width: f64) -> String {
        let mut all = Vec::new();
        for &(protection, name, gain, _) in table {
            let names = vec![name.to_owned()];
            all.push(Candidate { protection, names, gain, sure_gain: 0.0, risk: Risk::Exposed });
        }
        let whole = table.iter().map(|row| row.3).sum();
        let mut search = Search::new(&all, Interval::around(whole, half_width), 2.0);
        while !search.is_settled() {
            let kept = all.iter().zip(table).filter(|(one, _)| !search.set.contains(one));
            search.tried(Interval::around(kept.map(|(_, row)| row.3).sum(), half_width));
        }
        format!("{:?}", search.exemptions())
    }

    #[test]
    fn what_was_expected_to_gain_and_does_not_is_given_back() {
        use Protection::{Clash, Ssp, ZeroInit};
        let buffer = [(ZeroInit, "f", 280.0, 299.0), (Clash, "f", 15.0, 0.5), (Ssp, "f", 5.0, 0.5)];
        assert_eq!(needed(&buffer, 0.1), r#"{ZeroInit: ["f"]}"#);
        // Nothing shows that the other two are needed.
        assert_eq!(needed(&buffer, 4.0), r#"{ZeroInit: ["f"]}"#);
        let seldom_cleared = [(ZeroInit, "f", 29.0, 0.0), (Clash, "f", 1.0, 30.0)];
        assert_eq!(needed(&seldom_cleared, 0.1), r#"{Clash: ["f"]}"#);
        let callers = [
            (ZeroInit, "a", 40.0, 50.0),
            (ZeroInit, "b", 30.0, 0.0),
            (ZeroInit, "c", 20.0, 50.0),
            (ZeroInit, "d", 10.0, 0.0),
        ];
        assert_eq!(needed(&callers, 0.1), r#"{ZeroInit: ["a", "c"]}"#);
    }
}
