//! The `split` job: each member of a bundle alone and left out, then the set that fits a budget.

use crate::jobs::children::Children;
use crate::jobs::kind::{JobKind, Needs, Preparation, Schemas, Topic};
use crate::jobs::product::{Product, ShowAsArticle};
use crate::jobs::source;
use crate::run::{Run, Shortfall, WorkResult};
use crate::subject::builds;
use crate::sweep::plan;
use crate::threads::wait;
use crate::{Cancel, Engine, Error, Result};
use lab::toolchain::additions::Additions;
use lab::toolchain::flags;
use model::input::InputError;
use model::input::document::Field;
use model::jobs::Job;
use model::jobs::split::{
    BundleCosts, Choice, CopiedSource, Cost, FlagCost, Member, MemberCost, Split, SplitPlan,
    SplitRequest,
};
use model::profile::Opt;
use model::seed::Seed;
use model::sweep::build::Support;
use model::sweep::finding::{Warning, WarningKind};
use model::sweep::spec::Spec;
use report::article::Article;
use report::chart::Theme;
use std::path::Path;

const WHOLE: &str = "whole bundle";

const CHOSEN: &str = "chosen members";

/// With a budget, this share of the time is expected to go to measuring the chosen members.
const CHOOSING: f64 = 0.2;

/// A compiler's name, and a level.
type CompilerLevel<'a> = (&'a str, Opt);

impl JobKind for SplitPlan {
    const NAME: &'static str = "split";
    const TOPIC: Topic = Topic::Cost;

    type Request = SplitRequest;

    fn read(request: &Field<'_>) -> Result<SplitRequest, InputError> {
        SplitRequest::read(request)
    }

    fn prepare(request: SplitRequest, preparation: &Preparation) -> Result<Self> {
        (preparation.permit)(&Needs::from(&request.spec))?;
        let Preparation { engine, cancel, .. } = preparation;
        let mut planned =
            plan(request.clone(), "".as_ref(), cancel).map_err(|error| match &error {
                Error::Input(InputError { field: Some(field), .. })
                    if ["profile", "budget", "priority"].contains(&field.as_str()) =>
                {
                    error
                }
                _ => error.under("spec"),
            })?;
        let Some(id) = &request.sweep else { return Ok(planned) };
        let (job, sweep) = wait(engine.sweep(id))?;
        sweep.check_may_run()?;
        let copied = CopiedSource::of(job.id, &sweep, &request.spec).ok_or_else(|| {
            InputError::field("sweep", "that sweep has another source; leave `sweep` out")
        })?;
        planned.copied = Some(copied);
        Ok(planned)
    }

    fn name(&self) -> String {
        format!(
            "{}, member by member, on {}",
            self.profile,
            self.spec.name.as_deref().unwrap_or_default()
        )
    }

    fn expected_seconds(&self) -> f64 {
        let members: Vec<&Member> = self.members.iter().collect();
        let one = plan::sketch(member_by_member(
            self,
            (&self.spec.compilers[0], self.spec.opt[0]),
            &members,
        ));
        let sweeps = (self.spec.compilers.len() * self.spec.opt.len()) as f64;
        let choosing = if self.budget_pct.is_some() { CHOOSING } else { 0.0 };
        sweeps * one.map_or(0.0, |sketch| sketch.expected_seconds) * (1.0 + choosing)
    }

    fn needs(&self) -> Needs {
        Needs::from(&self.spec)
    }

    fn run(self, run: &Run) -> WorkResult {
        let mut children = Children::new(run);
        let mut panels = Vec::new();
        let mut warnings = Vec::new();
        if let Some(copied) = &self.copied {
            children.use_sources(copied.sources.clone().into());
            let sweep = children.prepare(self.spec.clone())?;
            warnings = source::changes(run, &sweep, &copied.sweep_id)?;
        }
        let share = 1.0 / (self.spec.compilers.len() * self.spec.opt.len()) as f64;
        for compiler in &self.spec.compilers {
            for &opt in &self.spec.opt {
                let usable = usable_members(&children, &self, (compiler, opt), &mut warnings)?;
                panels.push(measure(&mut children, &self, (compiler, opt), &usable, share)?);
            }
        }

        let over = analysis::split::over_programs(&self.spec.program, &children.left_out);
        let sentences: Vec<_> = panels
            .iter()
            .map(|costs| analysis::split::sentence(&self.profile, costs, self.budget_pct))
            .chain(over)
            .collect();
        warnings.extend(children.warnings());
        let split = Split {
            profile: self.profile,
            budget_pct: self.budget_pct,
            panels,
            headline: sentences.join(" "),
            sentences,
            warnings,
        };
        run.finish(&split, &split.headline)
    }

    fn product(engine: &Engine, job: &Job) -> Result<Option<Product>> {
        Product::stored::<Split>(engine, job)
    }

    fn results() -> Vec<Schemas> {
        vec![Schemas::of::<Split>()]
    }
}

impl ShowAsArticle for Split {
    fn article(&self, theme: Theme) -> Article {
        report::split::article(self, theme)
    }

    fn shortfall(&self) -> Option<Shortfall> {
        self.panels
            .iter()
            .all(|costs| costs.whole.failure.is_some())
            .then_some(Shortfall::NothingMeasured)
    }
}

/// Checks a request as far as can be done without measuring. This blocks.
pub fn plan(mut asked: SplitRequest, base: &Path, cancel: &Cancel) -> Result<SplitPlan> {
    if asked.spec.node_type.is_some() {
        return Err(InputError::field(
            "node_type",
            "a split runs on this machine; remove `node_type`",
        )
        .into());
    }
    if asked.spec.program.single().is_some_and(|program| program.against.is_some()) {
        return Err(InputError::field(
            "program.against",
            "a split measures one revision; leave `against` out",
        )
        .into());
    }
    builds::define_host(&mut asked.spec, &[&asked.profile])?;
    let mut split = SplitPlan::new(
        asked.spec,
        &asked.profile,
        asked.budget,
        &asked.priority.unwrap_or_default(),
    )?;
    let sweep = plan::prepare(Spec { profiles: vec![asked.profile], ..split.spec }, base, cancel)?;
    if let Some(name) = sweep.varied().first() {
        let message =
            format!("a split takes one curve, and `{name}` would make several; give it one value");
        return Err(InputError::field(format!("params.{name}"), message).into());
    }
    split.spec = Spec { compilers: sweep.lasting_compiler_names(), ..sweep.spec };
    Ok(split)
}

/// The members that a compiler can apply. Each of the others gets a warning.
fn usable_members<'a>(
    children: &Children<'_>,
    split: &'a SplitPlan,
    at: CompilerLevel<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<&'a Member>> {
    let alone = split.members.iter().map(|member| (member.profile("only"), vec![member], None));
    let probed = children.prepare(split.sweep(String::new(), at, alone.collect()))?;
    let (compiler, _) = at;
    let mut usable = Vec::new();
    for member in &split.members {
        let build = probed.builds.iter().find(|build| build.profile == member.profile("only"));
        match build.map(|build| &build.support) {
            Some(Support::Unsupported(why)) => warnings.push(Warning {
                kind: WarningKind::LeftOut,
                text: format!(
                    "{compiler} goes without {}: {}",
                    member.name,
                    why.lines().next().unwrap_or_default()
                ),
            }),
            _ => usable.push(member),
        }
    }
    Ok(usable)
}

/// `share` is the part of the job that this stands for.
fn measure(
    children: &mut Children<'_>,
    split: &SplitPlan,
    at: CompilerLevel<'_>,
    usable: &[&Member],
    share: f64,
) -> Result<BundleCosts> {
    let choosing = if split.budget_pct.is_some() { CHOOSING * share } else { 0.0 };
    let results = children.measure(member_by_member(split, at, usable), share - choosing)?;
    let mut members: Vec<MemberCost> = split
        .members
        .iter()
        .map(|member| MemberCost {
            name: member.name.clone(),
            alone: results.cost(&member.profile("only")),
            left_out: results.cost(&member.profile("without")),
            flags: Vec::new(),
        })
        .collect();
    for (costs, member) in
        members.iter_mut().zip(&split.members).filter(|(costs, _)| costs.alone.clear().is_some())
    {
        costs.flags = flag_by_flag(children, split, at, member)?;
    }
    let choice = split
        .budget_pct
        .map(|budget| {
            let mut share = choosing;
            choose(&members, budget, |set| {
                measure_set(children, split, at, &members, set, budget, std::mem::take(&mut share))
            })
        })
        .transpose()?;
    let (compiler, opt) = at;
    Ok(BundleCosts {
        compiler: compiler.to_owned(),
        opt,
        whole: results.cost(WHOLE),
        sweep: results.summary.sweep.job.id,
        members,
        choice,
    })
}

/// The spec that measures the whole bundle, each member alone, and the bundle without each.
fn member_by_member(
    split: &SplitPlan,
    (compiler, opt): CompilerLevel<'_>,
    members: &[&Member],
) -> Spec {
    let mut sets = vec![(WHOLE.to_owned(), members.to_vec(), None)];
    for &member in members {
        sets.push((member.profile("only"), vec![member], None));
        sets.push((
            member.profile("without"),
            members.iter().copied().filter(|other| *other != member).collect(),
            Some(WHOLE),
        ));
    }
    split.sweep(
        format!("{} with {}, member by member", split.profile, opt.with(compiler)),
        (compiler, opt),
        sets,
    )
}

/// Nothing for a member that cannot be taken apart.
fn flag_by_flag(
    children: &mut Children<'_>,
    split: &SplitPlan,
    (compiler, opt): CompilerLevel<'_>,
    member: &Member,
) -> Result<Vec<FlagCost>> {
    let parts = member.parts(flags::separable);
    if parts.is_empty() {
        return Ok(Vec::new());
    }
    let sets = parts.iter().map(|part| (part.profile("only"), vec![part], None)).collect();
    let name = format!("{} with {}, flag by flag", member.name, opt.with(compiler));
    let results = children.measure(split.sweep(name, (compiler, opt), sets), 0.0)?;
    Ok(parts
        .iter()
        .map(|part| FlagCost {
            flag: part.name.clone(),
            alone: results.cost(&part.profile("only")),
        })
        .collect())
}

/// Measures the members that seem to fit the budget, since their costs need not add up.
/// A set that turns out to be over the budget loses the last member that is known to cost.
fn choose(
    costs: &[MemberCost],
    budget: f64,
    mut measure: impl FnMut(&[usize]) -> Result<Choice>,
) -> Result<Choice> {
    let mut chosen = analysis::split::choose(costs, budget);
    let mut choice = measure(&chosen)?;
    let mut last_dropped = None;
    while choice.fits == Some(false)
        && let Some(dropped) = analysis::split::to_drop(costs, &chosen)
    {
        chosen.retain(|&place| place != dropped);
        choice = measure(&chosen)?;
        last_dropped = Some(dropped);
    }
    // Only the last to go is known to be at fault, so the others get another try.
    let is_settled = last_dropped.is_some() && choice.fits == Some(true);
    for place in (0..costs.len()).filter(|&place| is_settled && Some(place) != last_dropped) {
        if analysis::split::may_join(costs, &chosen, place, budget) {
            let mut larger = [&chosen[..], &[place]].concat();
            larger.sort();
            let tried = measure(&larger)?;
            if tried.is_recommended() {
                (chosen, choice) = (larger, tried);
            }
        }
    }
    Ok(choice)
}

fn measure_set(
    children: &mut Children<'_>,
    split: &SplitPlan,
    (compiler, opt): CompilerLevel<'_>,
    costs: &[MemberCost],
    set: &[usize],
    budget: f64,
    share: f64,
) -> Result<Choice> {
    if set.is_empty() {
        let measured = Cost { is_same_code: true, ..Cost::default() };
        return Ok(Choice { measured, fits: Some(true), ..Choice::default() });
    }
    let members: Vec<&Member> = set.iter().map(|&place| &split.members[place]).collect();
    let names: Vec<String> = members.iter().map(|member| member.name.clone()).collect();
    let name = format!("{} with {}", names.join(", "), opt.with(compiler));
    let mut spec = split.sweep(name, (compiler, opt), vec![(CHOSEN.to_owned(), members, None)]);
    spec.seed = spec.seed.map(|seed| Seed(seed.derive(set.len() as u64).0 % Seed::LIMIT));
    let results = children.measure(spec, share)?;
    let measured = results.cost(CHOSEN);
    let mut choice = Choice {
        tried: names,
        expected_pct: analysis::split::expected_pct(costs, set),
        fits: analysis::split::fits(&measured, budget),
        measured,
        sweep: Some(results.summary.sweep.job.id.clone()),
        ..Choice::default()
    };
    if !choice.is_recommended() {
        return Ok(choice);
    }
    choice.members = choice.tried.clone();
    let builds = &results.sweep.builds;
    // The first is the spec's baseline, which lacks even what every set has.
    if let Some((chosen, baseline)) =
        builds.last().and_then(|build| build.recipe().zip(builds[0].recipe()))
    {
        let added = Additions::of(chosen, baseline);
        choice.flags = Some(format!("{} {}", added.cflags, added.ldflags).trim().to_owned());
        choice.cflags = Some(added.cflags);
        choice.ldflags = Some(added.ldflags);
    }
    Ok(choice)
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::sweep::row::Interval;

    #[test]
    fn a_set_that_fits_gives_way_only_to_a_larger_one_that_fits() {
        let costs = ["a", "b", "c"].map(|name| MemberCost {
            name: name.to_owned(),
            alone: Cost { pct: Some(Interval::around(1.0, 0.1)), ..Cost::default() },
            left_out: Cost::default(),
            flags: Vec::new(),
        });
        for (larger_fits, expected) in [(None, "a"), (Some(false), "a"), (Some(true), "ac")] {
            let choice = choose(&costs, 5.0, |set| {
                let fits = match set {
                    [0] => Some(true),
                    [0, 2] => larger_fits,
                    _ => Some(false),
                };
                let tried = set.iter().map(|&place| costs[place].name.clone()).collect();
                Ok(Choice { tried, fits, ..Choice::default() })
            });
            assert_eq!(choice.unwrap().tried.concat(), expected);
        }
    }
}
