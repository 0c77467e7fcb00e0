//! Groups the curves of a profile that agree with each other, and names each group.

use indexmap::{IndexMap, IndexSet};
use model::subject::param::describe;
use model::sweep::finding::Curve;
use model::units::{counted, joined};

/// A group with more names than this is described by its number of curves.
const MOST_NAMED: usize = 4;

pub struct Group<'a, T> {
    /// Each can follow the word "with".
    names: Vec<String>,
    pub members: Vec<&'a T>,
}

impl<T> Group<'_, T> {
    /// A phrase that can follow the word "with".
    pub fn name(&self) -> String {
        match self.names.len() {
            ..=MOST_NAMED => joined(&self.names),
            _ => format!(
                "{} from {} to {}",
                counted(self.members.len() as u64, "curve"),
                self.names[0],
                self.names[self.names.len() - 1]
            ),
        }
    }
}

/// What curves can be grouped by.
#[derive(Clone, Copy)]
enum GroupBy {
    Compiler,
    Level,
    CompilerAndLevel,
    Params,
    Everything,
}

impl GroupBy {
    fn name(self, curve: &Curve) -> String {
        let build = curve.opt.with(&curve.compiler);
        match self {
            Self::Compiler => curve.compiler.clone(),
            Self::Level => format!("-{}", curve.opt),
            Self::CompilerAndLevel => build,
            Self::Params => describe(&curve.params),
            Self::Everything => {
                format!("{build} {}", describe(&curve.params)).trim_end().to_owned()
            }
        }
    }
}

/// The compiler and level of each curve. If every compiler has the same levels, they are named once.
fn build_names(curves: &[&Curve]) -> Vec<String> {
    let levels: IndexSet<_> = curves.iter().map(|curve| curve.opt).collect();
    let compilers: IndexSet<_> = curves.iter().map(|curve| curve.compiler.clone()).collect();
    let pairs: IndexSet<_> = curves.iter().map(|curve| curve.opt.with(&curve.compiler)).collect();
    if levels.len() > 1 && pairs.len() == levels.len() * compilers.len() {
        let levels = joined(levels.iter().map(|opt| format!("-{opt}")));
        vec![format!("{} at {levels}", joined(compilers))]
    } else {
        pairs.into_iter().collect()
    }
}

/// Divides curves in the simplest way that leaves each group in agreement: not at all, by
/// compiler, by level, by both, by parameters, or else one by one.
pub fn divide<'a, T>(
    items: &[&'a T],
    curve: fn(&T) -> &Curve,
    agree: impl Fn(&[&T]) -> bool,
) -> Vec<Group<'a, T>> {
    let curves: Vec<_> = items.iter().map(|item| curve(item)).collect();
    if agree(items) {
        return vec![Group { names: build_names(&curves), members: items.to_vec() }];
    }
    let has_one_level = curves.iter().all(|curve| curve.opt == curves[0].opt);
    let first = if has_one_level { GroupBy::CompilerAndLevel } else { GroupBy::Compiler };
    for group_by in
        [first, GroupBy::Level, GroupBy::CompilerAndLevel, GroupBy::Params, GroupBy::Everything]
    {
        let mut parts = IndexMap::<String, Vec<&'a T>>::new();
        for &item in items {
            parts.entry(group_by.name(curve(item))).or_default().push(item);
        }
        if parts.values().all(|part| agree(part)) {
            return merge(parts, agree);
        }
    }
    // A profile can pin two levels of the spec to one. Such curves have one name, yet may disagree.
    merge(items.iter().map(|&item| (GroupBy::Everything.name(curve(item)), vec![item])), agree)
}

/// Adds each named part to the first group that it agrees with, or starts a new group.
fn merge<'a, T>(
    parts: impl IntoIterator<Item = (String, Vec<&'a T>)>,
    agree: impl Fn(&[&T]) -> bool,
) -> Vec<Group<'a, T>> {
    /// Trying every pair of thousands of curves would take long, and no sentence could name them.
    const MOST_TRIED: usize = 8;
    let mut groups: Vec<Group<'a, T>> = Vec::new();
    for (name, members) in parts {
        let mut tried = groups.iter_mut().take(MOST_TRIED);
        match tried.find(|group| agree(&[&group.members[..], &members].concat())) {
            Some(group) => {
                group.names.push(name);
                group.members.extend(members);
            }
            None => groups.push(Group { names: vec![name], members }),
        }
    }
    groups
}
