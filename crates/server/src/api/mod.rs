//! The routes under `/api/v1`. Their OpenAPI description is made from these same handlers.

mod catalogue;
mod charts;
mod events;
mod jobs;
mod kinds;
pub mod query;
mod results;
mod submission;
mod sweeps;

use crate::app::App;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

#[derive(OpenApi)]
#[openapi(
    info(title = "coalmine", description = "Measures what stack protections cost. Expect new fields, and new values of enums."),
    servers((url = "/api/v1")),
    components(schemas(crate::problem::Problem))
)]
struct Description;

pub fn routes() -> OpenApiRouter<App> {
    let mut routes = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(sweeps::submit_sweep, sweeps::list_sweeps))
        .routes(routes!(sweeps::plan))
        .routes(routes!(sweeps::get_sweep, sweeps::delete_sweep))
        .routes(routes!(sweeps::cancel_sweep))
        .routes(routes!(sweeps::resume_sweep))
        .routes(routes!(results::results))
        .routes(routes!(results::results_csv))
        .routes(routes!(results::results_markdown))
        .routes(routes!(results::report))
        .routes(routes!(results::report_markdown))
        .routes(routes!(results::patch))
        .routes(routes!(results::variant))
        .routes(routes!(results::compare))
        .routes(routes!(charts::chart_svg))
        .routes(routes!(charts::chart_png))
        .routes(routes!(events::sweep_events))
        .routes(routes!(jobs::submit_job, jobs::list_jobs))
        .routes(routes!(jobs::get_job, jobs::delete_job))
        .routes(routes!(jobs::cancel_job))
        .routes(routes!(charts::job_chart_svg))
        .routes(routes!(charts::job_chart_png))
        .routes(routes!(events::job_events))
        .routes(routes!(catalogue::generators))
        .routes(routes!(catalogue::profiles))
        .routes(routes!(catalogue::presets))
        .routes(routes!(catalogue::compilers));
    kinds::name_kinds(routes.get_openapi_mut());
    routes
}
