//! Lets a server's own CPU time stand for its benchmark. What its client sees is diluted by the client's work.

use crate::curve::CurvePoint;
use model::subject::program::SERVER_CPU;
use model::sweep::Sweep;

pub fn lead_with_servers(sweep: &Sweep, points: &mut [CurvePoint]) {
    let Some(survey) = sweep.survey() else { return };
    let of_servers = survey.figures.iter().filter(|figure| figure.quantity.metric == SERVER_CPU);
    let served: Vec<_> = of_servers.map(|figure| figure.benchmark).collect();
    for (figure, point) in survey.figures.iter().zip(points) {
        point.is_of_client =
            served.contains(&figure.benchmark) && figure.quantity.metric != SERVER_CPU;
    }
}
