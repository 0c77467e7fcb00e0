//! What specs can be made of.

use crate::app::App;
use crate::problem::Problem;
use axum::Json;
use axum::extract::State;
use model::profile::{BUILT_IN, BuiltIn};
use model::subject::generator::Generator;
use model::sweep::build::Ability;
use model::sweep::preset::{Described, PRESETS, Preset};

/// Lists the built-in generators, with their C and parameters.
#[utoipa::path(get, path = "/generators", responses((status = 200, body = Vec<Generator>, description = "The generators")))]
pub async fn generators() -> Json<Vec<Generator>> {
    Json(Generator::built_in().collect())
}

/// Lists the built-in profiles and bundles.
#[utoipa::path(get, path = "/profiles", responses((status = 200, body = Vec<BuiltIn>, description = "The profiles")))]
pub async fn profiles() -> Json<&'static [BuiltIn]> {
    Json(&BUILT_IN)
}

/// Lists the built-in specs. Each `spec` can be submitted as it is.
#[utoipa::path(get, path = "/presets", responses((status = 200, body = Vec<Described>, description = "The presets")))]
pub async fn presets() -> Json<Vec<Described>> {
    Json(PRESETS.iter().map(Preset::describe).collect())
}

/// Lists the daemon's compilers and what each cannot do. A compiler that coalmine has not met before takes some seconds.
#[utoipa::path(get, path = "/compilers", responses((status = 200, body = Vec<Ability>, description = "The compilers")))]
pub async fn compilers(State(app): State<App>) -> Result<Json<Vec<Ability>>, Problem> {
    Ok(Json(app.abilities().await?.clone()))
}
