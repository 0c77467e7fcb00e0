//! Pairs the rows of two sweeps as they are read, and keeps only the fields that are compared.

use indexmap::IndexSet;
use model::jobs::sweep::Summary;
use model::profile::{CONTROL, Opt};
use model::subject::param::{Point, describe};
use model::sweep::comparison::{ComparedRow, ComparedSweep, RowNames, RowPair};
use model::sweep::row::Row;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// Takes all rows of A, and then all of B.
pub struct Matching {
    pub(super) sweeps: [Summary; 2],
    /// One for each row of A. Until its match comes, a row is paired with itself.
    pairs: Vec<RowPair>,
    /// The index in `pairs` of each row that has no match yet, by the indices of its point and kind.
    waiting: HashMap<(u32, u32), u32>,
    points: HashMap<Box<str>, (u32, Arc<Point>)>,
    kinds: IndexSet<RowKind>,
    names: IndexSet<Arc<RowNames>>,
    unmatched_in_b: Unmatched,
}

/// What two rows must have in common, apart from their point.
#[derive(PartialEq, Eq, Hash)]
struct RowKind {
    profile: Arc<str>,
    levels: [Opt; 2],
    metric: String,
    compiler: Option<String>,
    /// A sweep has a control for each of its baselines.
    control_of: Option<String>,
}

/// The rows of one sweep that the other has no match for.
#[derive(Default)]
struct Unmatched {
    count: u64,
    /// The names of the first few that are not controls, and of the first few that are.
    examples: [Vec<String>; 2],
}

const EXAMPLES: usize = 3;

impl Unmatched {
    fn add(&mut self, opt: Opt, compiler: &str, profile: &str, params: &Point) {
        self.count += 1;
        let examples = &mut self.examples[usize::from(profile == CONTROL)];
        if examples.len() < EXAMPLES {
            examples.push(format!("{} {profile} at {}", opt.with(compiler), describe(params)));
        }
    }

    fn side(self, summary: &Summary) -> ComparedSweep {
        ComparedSweep {
            id: summary.sweep.job.id.clone(),
            name: summary.sweep.job.name.clone(),
            swept: summary.sweep.swept.clone(),
            hosts: summary.hosts.clone(),
            compilers: summary.sweep.compilers.clone(),
            unmatched: self.count,
            unmatched_examples: self.examples.into_iter().flatten().take(EXAMPLES).collect(),
        }
    }
}

impl Matching {
    pub fn new(sweeps: [Summary; 2]) -> Self {
        Self {
            pairs: Vec::with_capacity(sweeps[0].sweep.job.variants as usize),
            sweeps,
            waiting: HashMap::new(),
            points: HashMap::new(),
            kinds: IndexSet::new(),
            names: IndexSet::new(),
            unmatched_in_b: Unmatched::default(),
        }
    }

    pub fn add_of_a(&mut self, row: &Row) {
        if row.profile == row.baseline {
            return;
        }
        let next = self.points.len() as u32;
        let known = self.points.entry(point_key(&row.params));
        let (point, params) = known.or_insert_with(|| (next, Arc::new(row.params.clone()))).clone();
        let (kind, _) = self.kinds.insert_full(self.kind(row));
        self.waiting.insert((point, kind as u32), self.pairs.len() as u32);
        let a = self.compared_row(row);
        self.pairs.push(RowPair {
            curve: 0,
            params,
            opt: row.opt,
            spec_opt: row.spec_opt,
            profile: self.kinds[kind].profile.clone(),
            b: a.clone(),
            a,
            difference_pct: None.into(),
            low_pct: None.into(),
            high_pct: None.into(),
            verdict: None,
        });
    }

    pub fn add_of_b(&mut self, row: &Row) {
        if row.profile == row.baseline {
            return;
        }
        let point = self.points.get(&point_key(&row.params)).map(|&(point, _)| point);
        let kind = self.kinds.get_index_of(&self.kind(row)).map(|kind| kind as u32);
        match point.zip(kind).and_then(|key| self.waiting.remove(&key)) {
            Some(index) => self.pairs[index as usize].b = self.compared_row(row),
            None => self.unmatched_in_b.add(row.opt, &row.compiler, &row.profile, &row.params),
        }
    }

    /// The sweeps, the matched rows in A's order, and a description of each side.
    pub(super) fn finish(mut self) -> ([Summary; 2], Vec<RowPair>, [ComparedSweep; 2]) {
        let mut is_unmatched = vec![false; self.pairs.len()];
        for index in self.waiting.into_values() {
            is_unmatched[index as usize] = true;
        }
        let mut is_unmatched = is_unmatched.into_iter();
        let mut unmatched_in_a = Unmatched::default();
        self.pairs.retain(|pair| {
            let is_unmatched = is_unmatched.next() == Some(true);
            if is_unmatched {
                unmatched_in_a.add(pair.opt, &pair.a.names.compiler, &pair.profile, &pair.params);
            }
            !is_unmatched
        });
        let sides =
            [unmatched_in_a.side(&self.sweeps[0]), self.unmatched_in_b.side(&self.sweeps[1])];
        (self.sweeps, self.pairs, sides)
    }

    fn kind(&self, row: &Row) -> RowKind {
        let by_compiler = self.sweeps.iter().any(|one| one.sweep.compilers.len() > 1);
        RowKind {
            profile: row.profile.as_str().into(),
            levels: [row.opt, row.spec_opt],
            metric: row.metric.clone(),
            compiler: by_compiler.then(|| row.compiler.clone()),
            control_of: (row.profile == CONTROL).then(|| row.baseline.clone()),
        }
    }

    fn compared_row(&mut self, row: &Row) -> ComparedRow {
        let Row { status, verdict, value, overhead_pct, low_pct, high_pct, passes, .. } = *row;
        let (names, _) = self.names.insert_full(Arc::new(RowNames {
            compiler: row.compiler.clone(),
            baseline: row.baseline.clone(),
            unit: row.unit.clone(),
        }));
        let baseline_value =
            row.program.as_ref().map_or(row.baseline_ns, |fields| fields.baseline_value);
        ComparedRow {
            id: row.number().expect("a stored row has a number"),
            names: self.names[names].clone(),
            passes,
            cpus: row.program.as_ref().and_then(|fields| fields.cpus?.try_into().ok()),
            status,
            verdict,
            value: value.into(),
            baseline_value: baseline_value.into(),
            overhead_pct: overhead_pct.into(),
            low_pct: low_pct.into(),
            high_pct: high_pct.into(),
        }
    }
}

/// Equal for two points that have the same values, in whatever order.
fn point_key(params: &Point) -> Box<str> {
    let sorted: BTreeMap<_, _> =
        params.iter().map(|(name, value)| (name, value.to_string())).collect();
    format!("{sorted:?}").into()
}
