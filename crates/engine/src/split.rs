//! The `split` job: each member of a bundle alone and left out, then the set that fits a budget.

use crate::children::{Children, lasting_name};
use crate::run::{Input, Run};
use crate::{Cancel, Result, Results, forecast, prepare};
use model::build::Support;
use model::finding::{Warning, WarningKind};
use model::input::InputError;
use model::job::Kind;
use model::request::SplitRequest;
use model::spec::{Opt, Spec};
use model::split::{Choice, Cost, Division, Member, MemberCost, Split, SplitPanel};
use std::path::Path;

const WHOLE: &str = "whole bundle";
const CHOSEN: &str = "chosen members";

impl Input for Division {
    fn kind(&self) -> Kind {
        Kind::Split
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
        let one =
            forecast::sketch(apart(self, (&self.spec.compilers[0], self.spec.opt[0]), &members));
        let panels = (self.spec.compilers.len() * self.spec.opt.len()) as f64;
        panels
            * one.map_or(0.0, |sketch| sketch.expected_seconds)
            * if self.budget_pct.is_some() { 1.2 } else { 1.0 }
    }
}

/// Checks a request as far as can be done without measuring. This blocks.
pub fn divide(asked: SplitRequest, base: &Path, cancel: &Cancel) -> Result<Division> {
    if asked.spec.node_type.is_some() {
        return Err(InputError::field(
            "node_type",
            "a split runs on this machine; remove `node_type`",
        )
        .into());
    }
    let mut division = Division::new(
        *asked.spec,
        &asked.profile,
        asked.budget,
        &asked.priority.unwrap_or_default(),
    )?;
    let sweep =
        prepare::prepare(Spec { profiles: vec![asked.profile], ..division.spec }, base, cancel)?;
    if let Some(name) = sweep.varied.first() {
        let message =
            format!("a split takes one curve, and `{name}` would make several; give it one value");
        return Err(InputError::field(format!("params.{name}"), message).into());
    }
    division.spec =
        Spec { compilers: sweep.compilers.iter().map(lasting_name).collect(), ..sweep.spec };
    Ok(division)
}

fn apart(division: &Division, panel: (&str, Opt), members: &[&Member]) -> Spec {
    let mut sets = vec![(WHOLE.to_owned(), members.to_vec(), None)];
    for &member in members {
        sets.push((member.profile("only"), vec![member], None));
        sets.push((
            member.profile("without"),
            members.iter().copied().filter(|other| *other != member).collect(),
            Some(WHOLE),
        ));
    }
    division.sweep(
        format!("{} with {}, member by member", division.profile, panel.1.with(panel.0)),
        panel,
        sets,
    )
}

fn cost(results: &Results, profile: &str) -> Cost {
    let found =
        results.summary.conclusions.curves.iter().find(|summary| summary.curve.profile == profile);
    found.map_or(
        Cost { failure: Some("unsupported".to_owned()), ..Cost::default() },
        analysis::split::cost,
    )
}

impl Run<'_> {
    pub(crate) async fn split(&self) -> Result<()> {
        let division: Division = self.engine.store.input(self.job.key).await?;
        let mut children = Children::new(self, division.expected_seconds());
        let mut panels = Vec::new();
        let mut warnings = Vec::new();
        let share = 1.0 / (division.spec.compilers.len() * division.spec.opt.len()) as f64;
        let choosing = if division.budget_pct.is_some() { 0.2 * share } else { 0.0 };
        for compiler in &division.spec.compilers {
            for &opt in &division.spec.opt {
                let panel = (compiler.as_str(), opt);
                let mut usable = Vec::new();
                let alone = division
                    .members
                    .iter()
                    .map(|member| (member.profile("only"), vec![member], None))
                    .collect();
                let probed = children.prepare(division.sweep(String::new(), panel, alone)).await?;
                for member in &division.members {
                    match probed
                        .builds
                        .iter()
                        .find(|build| build.profile == member.profile("only"))
                        .map(|build| &build.support)
                    {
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
                let results =
                    children.measure(apart(&division, panel, &usable), share - choosing).await?;
                let costs = |member: &Member| MemberCost {
                    name: member.name.clone(),
                    alone: cost(&results, &member.profile("only")),
                    left_out: cost(&results, &member.profile("without")),
                };
                let members: Vec<MemberCost> = division.members.iter().map(costs).collect();
                let choice = match division.budget_pct {
                    Some(budget) => Some(
                        choose(&mut children, &division, panel, &members, (budget, choosing))
                            .await?,
                    ),
                    None => None,
                };
                panels.push(SplitPanel {
                    compiler: compiler.clone(),
                    opt,
                    whole: cost(&results, WHOLE),
                    sweep: results.summary.sweep.job.id,
                    members,
                    choice,
                });
            }
        }
        warnings.extend(children.warnings());
        let sentences: Vec<String> = panels
            .iter()
            .map(|panel| analysis::split::sentence(&division.profile, panel, division.budget_pct))
            .collect();
        let split = Split {
            profile: division.profile,
            budget_pct: division.budget_pct,
            panels,
            headline: sentences.join(" "),
            warnings,
        };
        self.finish(&split, &split.headline).await
    }
}

/// Costs need not add up. A set that turns out to be over the budget loses its last member.
async fn choose(
    children: &mut Children<'_>,
    division: &Division,
    panel: (&str, Opt),
    costs: &[MemberCost],
    (budget, mut share): (f64, f64),
) -> Result<Choice> {
    let mut chosen = analysis::split::choose(costs, budget);
    while let Some(&(_, expected_pct)) = chosen.last() {
        let members: Vec<&Member> =
            chosen.iter().map(|&(place, _)| &division.members[place]).collect();
        let names: Vec<String> = members.iter().map(|member| member.name.clone()).collect();
        let mut spec = division.sweep(
            format!("{} with {}", names.join(", "), panel.1.with(panel.0)),
            panel,
            vec![(CHOSEN.to_owned(), members, None)],
        );
        spec.seed = spec.seed.map(|seed| {
            model::seed::Seed(seed.derive(chosen.len() as u64).0 % model::seed::Seed::LIMIT)
        });
        let results = children.measure(spec, std::mem::take(&mut share)).await?;
        let measured = cost(&results, CHOSEN);
        let fits = analysis::split::fits(&measured, budget);
        if fits != Some(false) {
            let flags = results.sweep.builds.last().and_then(|build| Some(build.recipe()?.flags()));
            return Ok(Choice {
                members: names,
                expected_pct,
                measured,
                sweep: Some(results.summary.sweep.job.id),
                fits,
                flags,
            });
        }
        chosen.pop();
    }
    Ok(Choice {
        members: Vec::new(),
        expected_pct: 0.0,
        measured: Cost { is_same_code: true, ..Cost::default() },
        sweep: None,
        fits: Some(true),
        flags: None,
    })
}
