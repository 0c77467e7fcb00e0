//! Query parameters: which rows, which page of them, and how to draw them.

use crate::pairs::Pairs;
use crate::problem::Problem;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use model::input::{InputError, unknown};
use model::profile::Opt;
use model::subject::param::Value;
use model::sweep::filter::{Filter, Zoom};
use model::sweep::row::Verdict;
use model::sweep::variant::Status;
use report::chart::{Theme, View};
use utoipa::IntoParams;
use utoipa::openapi::path::ParameterIn;

const LARGEST_PAGE: usize = 10_000;

/// Each takes several values, with commas between them or by being repeated.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FilterParams {
    /// Only these compilers
    compiler: Option<Vec<String>>,
    /// Only these optimisation levels
    #[param(inline)]
    opt: Option<Vec<Opt>>,
    /// Only these profiles
    profile: Option<Vec<String>>,
    /// Only rows with one of these statuses
    #[param(inline)]
    status: Option<Vec<Status>>,
    /// Only rows with one of these verdicts
    #[param(inline)]
    verdict: Option<Vec<Verdict>>,
    /// Only points with these values, each as NAME=VALUE
    #[param(value_type = Option<Vec<String>>, pattern = "=")]
    at: Option<Vec<(String, Value)>>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageParams {
    /// The most rows to give. Without it, all of them are streamed.
    #[param(maximum = 10000)]
    pub limit: Option<usize>,
    /// Start after the row with this id, as `next` gives it
    #[param(maximum = 1000000)]
    pub after: Option<u32>,
    /// The numeric parameter that `from` and `to` are about, in place of the baseline's frame size
    x: Option<String>,
    /// Only rows from this place on the x-axis
    from: Option<f64>,
    /// Only rows up to this place
    to: Option<f64>,
    /// Series to leave out: profiles, or compilers and levels such as `gcc -O2`
    hide: Option<Vec<String>>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChartParams {
    /// A numeric parameter for the x-axis, in place of the frame size
    x: Option<String>,
    /// The x-axis' scale: `linear` or `log`
    #[param(value_type = Option<String>, pattern = "^(linear|log)$")]
    scale: Option<bool>,
    /// The unit of overhead: `pct` or `ns`
    #[param(value_type = Option<String>, pattern = "^(pct|ns)$")]
    unit: Option<bool>,
    /// A panel for each `build`, which is a compiler and level, or for each `profile`
    #[param(value_type = Option<String>, pattern = "^(build|profile)$")]
    panels: Option<bool>,
    /// `light` or `dark`
    #[param(value_type = Option<String>, pattern = "^(light|dark)$")]
    theme: Option<bool>,
    /// `curves`, or `heat` for maps of two parameters
    #[param(value_type = Option<String>, pattern = "^(curves|heat)$")]
    kind: Option<bool>,
    /// The parameter up the side of a heat map
    y: Option<String>,
    /// Where the x-axis starts
    from: Option<f64>,
    /// Where the x-axis ends
    to: Option<f64>,
    /// Series to leave undrawn: profiles, or compilers and levels such as `gcc -O2`
    hide: Option<Vec<String>>,
    /// Which screenful of panels to draw, from 0
    #[param(maximum = 1000000)]
    screen: Option<usize>,
}

/// The parameters that a route takes besides the filters.
pub trait RouteParams: IntoParams + Sized {
    fn read(pairs: &Pairs) -> Result<Self, InputError>;

    /// Adds what it says about which rows are wanted.
    fn narrow(&self, filter: Filter) -> Filter {
        filter
    }
}

impl RouteParams for PageParams {
    fn read(pairs: &Pairs) -> Result<Self, InputError> {
        Ok(Self {
            limit: pairs.number("limit", LARGEST_PAGE)?,
            after: pairs.number("after", model::limits::VARIANTS as u32)?,
            x: pairs.one("x", |word| Ok(word.to_owned()))?,
            from: pairs.finite("from")?,
            to: pairs.finite("to")?,
            hide: pairs.list("hide", |word| Ok(word.to_owned()))?,
        })
    }

    fn narrow(&self, filter: Filter) -> Filter {
        let zoom = Zoom { param: self.x.clone(), from: self.from, to: self.to };
        Filter { zoom, hidden: self.hide.clone().unwrap_or_default(), ..filter }
    }
}

impl RouteParams for ChartParams {
    fn read(pairs: &Pairs) -> Result<Self, InputError> {
        Ok(Self {
            x: pairs.one("x", |word| Ok(word.to_owned()))?,
            scale: pairs.switch("scale", ["linear", "log"])?,
            unit: pairs.switch("unit", ["pct", "ns"])?,
            panels: pairs.switch("panels", ["build", "profile"])?,
            theme: pairs.switch("theme", ["light", "dark"])?,
            kind: pairs.switch("kind", ["curves", "heat"])?,
            y: pairs.one("y", |word| Ok(word.to_owned()))?,
            from: pairs.finite("from")?,
            to: pairs.finite("to")?,
            hide: pairs.list("hide", |word| Ok(word.to_owned()))?,
            screen: pairs.number("screen", model::limits::VARIANTS as usize)?,
        })
    }
}

impl From<ChartParams> for View {
    fn from(chart: ChartParams) -> Self {
        let theme = if chart.theme == Some(true) { Theme::Dark } else { Theme::Light };
        Self {
            x: chart.x,
            log_x: chart.scale,
            in_ns: chart.unit,
            by_profile: chart.panels,
            is_whole: false,
            theme,
            is_heat: chart.kind,
            y: chart.y,
            from: chart.from,
            to: chart.to,
            hidden: chart.hide.unwrap_or_default(),
            screen: chart.screen.unwrap_or_default(),
        }
    }
}

fn assignment(word: &str) -> Result<(String, Value), InputError> {
    let Some((name, value)) = word.split_once('=') else {
        return Err(InputError::new(format!("`{word}` has no `=`; write it as in n=100")));
    };
    Ok((name.to_owned(), Value::Text(value.to_owned())))
}

fn param_names<T: IntoParams>() -> Vec<String> {
    T::into_params(|| Some(ParameterIn::Query)).into_iter().map(|param| param.name).collect()
}

impl FilterParams {
    fn read(pairs: &Pairs) -> Result<Self, InputError> {
        Ok(Self {
            compiler: pairs.list("compiler", |word| Ok(word.to_owned()))?,
            opt: pairs.list("opt", Opt::parse)?,
            profile: pairs.list("profile", |word| Ok(word.to_owned()))?,
            status: pairs.words("status")?,
            verdict: pairs.words("verdict")?,
            at: pairs.list("at", assignment)?,
        })
    }
}

/// The whole query. A misspelt filter is refused, since it would let every row through.
pub struct Query<T>(pub Filter, pub T);

impl<T: RouteParams> Query<T> {
    pub fn read(query: &str) -> Result<Self, InputError> {
        // `+` joins profiles here, so it is not read as a space.
        let pairs = Pairs::of_form(query.replace('+', "%2B").as_bytes());
        let known = [param_names::<FilterParams>(), param_names::<T>()].concat();
        if let Some((name, _)) = pairs.0.iter().find(|(name, _)| !known.contains(name)) {
            return Err(InputError::field(
                name,
                unknown("query parameter", name, known.iter().map(String::as_str)),
            ));
        }
        let FilterParams { compiler, opt, profile, status, verdict, at } =
            FilterParams::read(&pairs)?;
        let filter = Filter {
            compilers: compiler.unwrap_or_default(),
            opts: opt.unwrap_or_default(),
            profiles: profile.unwrap_or_default(),
            statuses: status.unwrap_or_default(),
            verdicts: verdict.unwrap_or_default(),
            params: at.into_iter().flatten().collect(),
            ..Filter::default()
        };
        let extra = T::read(&pairs)?;
        Ok(Self(extra.narrow(filter), extra))
    }
}

impl<S: Sync, T: RouteParams> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Self::read(parts.uri.query().unwrap_or_default()).map_err(Problem::of_query)
    }
}
