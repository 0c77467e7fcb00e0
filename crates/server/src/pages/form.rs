//! The fields of the form for a new sweep: from a spec, and back to one.

use crate::pairs::Pairs;
use model::input::document::{Data, Document, Node, Syntax};
use model::input::{self, InputError};
use model::profile::BUILT_IN;
use model::subject::generator::{Generator, Parameter};
use model::subject::param::Values;
use model::sweep::spec::Spec;

/// The choice of generator that stands for the C in the field `source`.
pub const OWN: &str = "own";
/// The choice that stands for the `[program]` in the field `more`.
pub const PROGRAM: &str = "program";
const PLAIN: [&str; 7] =
    ["name", "baseline", "effort", "seed", "margin_pct", "timeout", "max_passes"];

pub struct Form(pub Pairs);

impl Form {
    /// The seed is left out, so that running it again is an independent check.
    pub fn of(spec: &Spec) -> Self {
        let mut pairs = Pairs::default();
        let default = Spec::default();
        match &spec.generator_source {
            Some(source) => [("generator", OWN), ("source", source)]
                .iter()
                .for_each(|(name, value)| pairs.push(name, value)),
            None => pairs.push("generator", spec.generator.as_deref().unwrap_or(PROGRAM)),
        }
        for (name, values) in &spec.params {
            match values {
                Values::List(values) => {
                    values.iter().for_each(|value| pairs.push(&format!("params.{name}"), value))
                }
                range => pairs.push(&format!("params.{name}"), range),
            }
        }
        spec.compilers.iter().for_each(|name| pairs.push("compilers", name));
        spec.opt.iter().for_each(|opt| pairs.push("opt", opt));
        let (ticked, typed): (Vec<_>, Vec<_>) = spec
            .profiles
            .iter()
            .cloned()
            .partition(|name| BUILT_IN.iter().any(|known| known.name == *name));
        ticked.iter().for_each(|name| pairs.push("profiles", name));
        let fields = [
            ("name", spec.name.clone().filter(|name| Some(name) != spec.generator.as_ref())),
            ("combinations", Some(typed.join(", "))),
            ("baseline", Some(spec.baseline.clone())),
            ("effort", Some(spec.effort.to_string())),
            (
                "margin_pct",
                (spec.margin_pct != default.margin_pct).then(|| spec.margin_pct.to_string()),
            ),
            ("timeout", (spec.timeout != default.timeout).then(|| spec.timeout.to_string())),
            ("max_passes", spec.max_passes.map(|passes| passes.to_string())),
            ("control", spec.control.then(|| "on".to_owned())),
            ("more", Some(spec.tables_toml())),
            ("folder", spec.program.as_ref().and_then(|program| program.source.clone())),
        ];
        fields
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .for_each(|(name, value)| pairs.push(name, value));
        Self(pairs)
    }

    fn text(&self, field: &str) -> Result<String, InputError> {
        input::text(field, self.0.get(field).as_bytes())
    }

    pub fn generator(&self) -> Result<Generator, InputError> {
        match self.0.get("generator") {
            OWN => Generator::parse("generator_source", &self.text("source")?),
            name => Generator::named(name),
        }
    }

    /// A parameter's values as they were typed or ticked, or else its default.
    pub fn values(&self, name: &str, parameter: &Parameter) -> Vec<String> {
        let given: Vec<String> = self.0.all(&format!("params.{name}")).map(str::to_owned).collect();
        if given.is_empty() {
            parameter.default.iter().map(ToString::to_string).collect()
        } else {
            given
        }
    }

    pub fn spec(&self) -> Result<Spec, InputError> {
        let in_more = |error| InputError { field: Some("more".to_owned()), ..error };
        let mut document =
            Document::parse("more", &self.text("more")?, Syntax::Toml).map_err(in_more)?;
        let text = |text: &str| Data::Text(text.to_owned());
        match self.0.get("generator") {
            OWN => document.set(&["generator_source"], Data::Text(self.text("source")?)),
            PROGRAM if document.root().get("program").is_none() => {
                return Err(InputError::field(
                    "more",
                    "describe the program here, in a [program] table",
                ));
            }
            PROGRAM if !self.0.get("folder").is_empty() => {
                document.set(&["program", "source"], text(self.0.get("folder")))
            }
            PROGRAM => {}
            name => {
                document.remove("program");
                document.set(&["generator"], text(name));
            }
        }
        // Fields that are left over from another generator are no mistake.
        let params = if self.0.has("generator", PROGRAM) {
            Default::default()
        } else {
            self.generator()?.params
        };
        for (name, parameter) in &params {
            let values = self.values(name, parameter);
            if !values.is_empty() {
                document.set(&["params", name], Values::from_flag(&values.join(",")));
            }
        }
        PLAIN
            .iter()
            .filter(|name| !self.0.get(name).is_empty())
            .for_each(|name| document.set(&[name], text(self.0.get(name))));
        let combinations =
            self.0.get("combinations").split(',').filter(|name| !name.trim().is_empty());
        let lists = [
            ("compilers", "compiler", Vec::from_iter(self.0.all("compilers"))),
            ("opt", "level", self.0.all("opt").collect()),
            ("profiles", "profile", self.0.all("profiles").chain(combinations).collect()),
        ];
        for (name, noun, items) in lists {
            if items.is_empty() {
                return Err(InputError::field(name, format!("tick at least one {noun}")));
            }
            document.set(
                &[name],
                Data::List(items.into_iter().map(|item| Node::from(text(item))).collect()),
            );
        }
        document.set(&["control"], Data::Bool(self.0.has("control", "on")));
        Spec::read(&document)
    }

    /// The field beside which an error about a spec's field belongs. It is empty if there is none.
    pub fn field_of(&self, path: &str) -> String {
        let mut keys = path.split('.');
        match (keys.next().unwrap_or_default(), keys.next()) {
            ("params", Some(name)) => format!("params.{name}"),
            ("profiles", Some(index))
                if index
                    .parse()
                    .is_ok_and(|index: usize| index >= self.0.all("profiles").count()) =>
            {
                "combinations".to_owned()
            }
            ("program", None | Some("source")) if self.0.has("generator", PROGRAM) => {
                "folder".to_owned()
            }
            ("generator" | "generator_source", _) => "generator".to_owned(),
            (name @ ("params" | "compilers" | "opt" | "profiles"), _) => name.to_owned(),
            (name, _) if PLAIN.contains(&name) => name.to_owned(),
            ("" | "body" | "state", _) => String::new(),
            _ => "more".to_owned(),
        }
    }
}
