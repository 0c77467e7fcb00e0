//! C templates with named parameters.

use crate::input::document::{Document, Field, Syntax};
use crate::input::{InputError, line_at, unknown};
use crate::subject::param::{Point, Value, describe};
use indexmap::IndexMap;
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../../generators/", $name, ".c")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = embed![
    "leaf",
    "strcpy",
    "two-stores",
    "fill",
    "fill-read",
    "empty-loop",
    "dummy",
    "args",
    "recursion",
    "alloca",
    "factors",
    "os"
];

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Generator {
    /// A built-in name, or the file that it came from.
    pub name: String,
    pub about: Option<String>,
    pub params: IndexMap<String, Parameter>,
    pub source: String,
    /// Conditions on several parameters at once.
    #[serde(skip)]
    require: Vec<String>,
    #[serde(skip)]
    templates: Environment<'static>,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Parameter {
    pub default: Option<Value>,
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub one_of: Option<Vec<Value>>,
}

/// The C of one point.
#[derive(Clone, Debug)]
pub struct Rendered {
    pub body: String,
    /// The statement that the timing loop runs.
    pub call: String,
    pub has_setup: bool,
}

/// Template steps allowed for one point, so that a runaway loop ends in an error.
const FUEL: u64 = 2_000_000;

impl Generator {
    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|(name, source)| Self::parse(name, source).expect("tested to parse"))
    }

    pub fn named(name: &str) -> Result<Self, InputError> {
        let wanted = name.replace('_', "-");
        match BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(&wanted)) {
            Some((name, source)) => Self::parse(name, source),
            None if Self::is_path(name) => {
                let message = format!(
                    "the daemon reads no file such as {name}; send its C as `generator_source`"
                );
                Err(InputError::field("generator", message))
            }
            None => {
                let message = unknown("generator", name, BUILT_IN.iter().map(|(known, _)| *known));
                Err(InputError::field("generator", message))
            }
        }
    }

    /// Whether a spec's `generator` means a file and not a built-in name.
    pub fn is_path(name: &str) -> bool {
        name.contains(['/', '.'])
    }

    pub fn parse(name: &str, source: &str) -> Result<Self, InputError> {
        Self::parse_parts(name, source)
            .map_err(|error| InputError { field: Some("generator".into()), ..error })
    }

    fn parse_parts(name: &str, source: &str) -> Result<Self, InputError> {
        let (header, body) = split_header(name, source)?;
        let document = Document::parse(name, &header, Syntax::Toml)?;
        let header = Header::read(&document.root()).map_err(|error| document.locate(error))?;
        let call = header.call.unwrap_or_else(|| "${subject}()".to_owned());
        let mut generator = Self {
            name: name.to_owned(),
            about: header.about,
            params: header.params,
            source: source.to_owned(),
            require: header.require,
            templates: environment(),
        };
        let mut used = generator.add_template("body", body)?;
        if !used.iter().any(|name| name == "subject") {
            let message = "there is no function to time; define `void ${subject}(void) { … }`";
            return Err(InputError::new(message).at(name, Some(1)));
        }
        used.extend(generator.add_template("call", call)?);
        for condition in generator.require.clone() {
            used.extend(
                generator.add_template(&condition, format!("${{1 if {condition} else 0}}"))?,
            );
        }
        for name in used {
            if name != "subject" && generator.templates.globals().all(|(global, _)| global != name)
            {
                generator.params.entry(name).or_default();
            }
        }
        Ok(generator)
    }

    /// Returns the names that the template uses.
    fn add_template(&mut self, key: &str, text: String) -> Result<Vec<String>, InputError> {
        let added = self.templates.add_template_owned(key.to_owned(), text);
        let template = added.and_then(|()| self.templates.get_template(key));
        let template = template.map_err(|error| self.template_error(&error, None))?;
        let mut names: Vec<String> = template.undeclared_variables(false).into_iter().collect();
        names.sort();
        Ok(names)
    }

    fn template_error(&self, error: &minijinja::Error, point: Option<&Point>) -> InputError {
        let line = match error.name() {
            Some("body") => error.line(),
            Some(key) => self.source.find(key).map(|offset| line_at(&self.source, offset)),
            None => None,
        };
        let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
        let at = point.map(|point| format!(" at {}", describe(point))).unwrap_or_default();
        let message = format!("{}{detail}{at}; correct the template", error.kind());
        InputError::field("generator", message).at(&self.name, line)
    }

    /// The line on which the template first uses a parameter.
    pub fn line_of(&self, param: &str) -> Option<usize> {
        self.source.lines().position(|line| uses_param(line, param)).map(|index| index + 1)
    }

    /// Its source without the header.
    pub fn body(&self) -> String {
        split_header(&self.name, &self.source)
            .map(|(_, body)| body.trim().to_owned())
            .unwrap_or_default()
    }

    /// Whether each line of the rendered C has the number that it has in the source.
    pub fn keeps_lines(&self) -> bool {
        !self.source.contains("//%")
    }

    pub fn render(&self, point: &Point, subject: &str) -> Result<Rendered, InputError> {
        let mut context: BTreeMap<&str, minijinja::Value> = point
            .iter()
            .map(|(name, value)| (name.as_str(), minijinja::Value::from_serialize(value)))
            .collect();
        context.insert("subject", subject.into());

        for condition in &self.require {
            if self.render_template(condition, &context, point)? != "1" {
                let name = &self.name;
                let point = describe(point);
                let message = format!(
                    "`{name}` needs {condition}, which fails at {point}; change the values"
                );
                return Err(InputError::field("params", message));
            }
        }
        let body = self.render_template("body", &context, point)?;
        let has_setup = body
            .split(&format!("{subject}_setup"))
            .skip(1)
            .any(|rest| rest.trim_start().starts_with('('));
        Ok(Rendered { body, call: self.render_template("call", &context, point)?, has_setup })
    }

    fn render_template(
        &self,
        key: &str,
        context: &BTreeMap<&str, minijinja::Value>,
        point: &Point,
    ) -> Result<String, InputError> {
        let text = self.templates.get_template(key).and_then(|template| template.render(context));
        text.map_err(|error| self.template_error(&error, Some(point)))
    }
}

fn environment() -> Environment<'static> {
    // The block and comment marks cannot be switched off, so they are given ones that no C has.
    let syntax = SyntaxConfig::builder()
        .variable_delimiters("${", "}")
        .block_delimiters("\u{1}%", "%\u{1}")
        .comment_delimiters("\u{1}#", "#\u{1}")
        .line_statement_prefix("//%")
        .build();
    let mut environment = Environment::new();
    environment.set_syntax(syntax.expect("the delimiters differ"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_keep_trailing_newline(true);
    environment.set_fuel(Some(FUEL));
    environment
}

/// Splits a source into its TOML header and its C, each keeping its line numbers.
fn split_header(name: &str, source: &str) -> Result<(String, String), InputError> {
    let Some(start) = source.find("/*---").filter(|&start| is_header(source, start)) else {
        return Ok((String::new(), source.to_owned()));
    };
    let line = line_at(source, start);
    let Some((header, rest)) = source[start + 5..].split_once("---*/") else {
        return Err(
            InputError::new("the header is not closed; end it with `---*/`").at(name, Some(line))
        );
    };
    let blank = "\n".repeat(header.matches('\n').count());
    Ok(("\n".repeat(line - 1) + header, format!("{}{blank}{rest}", &source[..start])))
}

/// Only the first comment is a header, and a banner of dashes is none.
fn is_header(source: &str, start: usize) -> bool {
    !source[..start].contains("/*") && !source[start + 5..].starts_with('-')
}

struct Header {
    about: Option<String>,
    call: Option<String>,
    require: Vec<String>,
    params: IndexMap<String, Parameter>,
}

impl Header {
    fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["about", "call", "require", "params"])?;

        Ok(Self {
            about: root.read("about", Field::text)?,
            call: root.read("call", Field::text)?,
            require: root
                .read("require", |field| field.items().iter().map(Field::text).collect())?
                .unwrap_or_default(),
            params: root
                .read("params", |field| field.entries(Parameter::read))?
                .unwrap_or_default(),
        })
    }
}

impl Parameter {
    fn read(field: &Field<'_>) -> Result<Self, InputError> {
        field.only(&["default", "min", "max", "one_of"])?;
        Ok(Self {
            default: field.read("default", Value::read)?,
            min: field.read("min", Field::integer)?,
            max: field.read("max", Field::integer)?,
            one_of: field
                .read("one_of", |field| field.items().iter().map(Value::read).collect())?,
        })
    }

    /// The value as the generator spells it, or why it is not allowed.
    pub fn admit(&self, name: &str, value: Value) -> Result<Value, InputError> {
        let field = format!("params.{name}");
        if let Some(allowed) = &self.one_of {
            let typed = value.to_string();
            let names: Vec<String> = allowed.iter().map(Value::to_string).collect();
            let exact = names.iter().position(|known| *known == typed);
            let index =
                exact.or_else(|| names.iter().position(|known| known.eq_ignore_ascii_case(&typed)));
            let Some(index) = index else {
                let kind = format!("value of `{name}`:");
                return Err(InputError::field(
                    field,
                    unknown(&kind, &typed, names.iter().map(String::as_str)),
                ));
            };
            return Ok(allowed[index].clone());
        }
        match (value.as_int(), self.min, self.max) {
            (None, None, None) if !matches!(self.default, Some(Value::Int(_))) => Ok(value),
            (None, ..) => Err(InputError::field(
                field,
                format!("`{name}` takes whole numbers, not `{value}`"),
            )),
            (Some(n), Some(min), _) if n < min => Err(InputError::field(
                field,
                format!("`{name}` = {n} is too small; the least is {min}"),
            )),
            (Some(n), _, Some(max)) if n > max => Err(InputError::field(
                field,
                format!("`{name}` = {n} is too large; the limit is {max}"),
            )),
            (Some(_), ..) => Ok(value),
        }
    }
}

/// Whether a line of a template names a parameter.
fn uses_param(line: &str, param: &str) -> bool {
    let Some((_, code)) = line.split_once("${").or_else(|| line.split_once("//%")) else {
        return false;
    };
    code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == param)
}
