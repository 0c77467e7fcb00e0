//! Merges the curves of a profile that agree, and names those that are left.

use indexmap::{IndexMap, IndexSet};
use model::subject::param::describe;
use model::sweep::finding::Curve;
use model::units::{counted, joined};

/// A group with more parts than this is counted, and not named.
const MOST_NAMED: usize = 4;

pub struct Group<'a, T> {
    /// Each reads on from "with".
    names: Vec<String>,
    pub members: Vec<&'a T>,
}

impl<T> Group<'_, T> {
    /// It reads on from "with".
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

/// The compiler and level of each curve. Several levels that every compiler has are named once.
fn builds(curves: &[&Curve]) -> Vec<String> {
    let levels: IndexSet<_> = curves.iter().map(|curve| curve.opt).collect();
    let compilers: IndexSet<_> = curves.iter().map(|curve| curve.compiler.clone()).collect();
    let pairs: IndexSet<_> = curves.iter().map(|curve| curve.opt.with(&curve.compiler)).collect();
    let is_whole = levels.len() > 1 && pairs.len() == levels.len() * compilers.len();
    if is_whole {
        vec![format!(
            "{} at {}",
            joined(compilers),
            joined(levels.iter().map(|opt| format!("-{opt}")))
        )]
    } else {
        pairs.into_iter().collect::<Vec<_>>()
    }
}

/// Divides curves in the plainest way that leaves each group in agreement: not at all, by
/// compiler, by level, by both, by parameters, or else one by one.
pub fn divide<'a, T>(
    items: &[&'a T],
    curve: fn(&T) -> &Curve,
    agree: impl Fn(&[&T]) -> bool,
) -> Vec<Group<'a, T>> {
    if agree(items) {
        let names = builds(&items.iter().map(|item| curve(item)).collect::<Vec<_>>());
        return vec![Group { names, members: items.to_vec() }];
    }
    let has_one_level = items.iter().all(|item| curve(item).opt == curve(items[0]).opt);
    let build = |curve: &Curve| curve.opt.with(&curve.compiler);
    let ways: [&dyn Fn(&Curve) -> String; 5] = [
        &|curve| if has_one_level { build(curve) } else { curve.compiler.clone() },
        &|curve| format!("-{}", curve.opt),
        &build,
        &|curve| describe(&curve.params),
        &|curve| format!("{} {}", build(curve), describe(&curve.params)).trim_end().to_owned(),
    ];
    let parts_by = |name: &dyn Fn(&Curve) -> String| {
        let mut parts = IndexMap::<String, Vec<&'a T>>::new();
        for &item in items.iter() {
            parts.entry(name(curve(item))).or_default().push(item);
        }
        parts
    };
    let sound = ways.into_iter().map(parts_by).find(|parts| parts.values().all(|part| agree(part)));
    // Two levels of a spec can be pinned to one, and such curves have the same name.
    let singly = || items.iter().map(|&item| (ways[4](curve(item)), vec![item])).collect();
    merge(sound.map_or_else(singly, Vec::from_iter), agree)
}

fn merge<'a, T>(
    parts: Vec<(String, Vec<&'a T>)>,
    agree: impl Fn(&[&T]) -> bool,
) -> Vec<Group<'a, T>> {
    /// Trying every pair of thousands of curves would take long, and no sentence could name them.
    const MOST_TRIED: usize = 8;
    let mut groups: Vec<Group<'a, T>> = Vec::new();
    for (name, members) in parts {
        let fits = |group: &&mut Group<'a, T>| agree(&[&group.members[..], &members].concat());
        match groups.iter_mut().take(MOST_TRIED).find(fits) {
            Some(group) => {
                group.names.push(name);
                group.members.extend(members);
            }
            None => groups.push(Group { names: vec![name], members }),
        }
    }
    groups
}
