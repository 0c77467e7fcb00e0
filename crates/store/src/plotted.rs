//! The few columns that charts need, which are far quicker to read than whole rows.

use crate::rows::{is_wanted, only_points, only_variants};
use crate::{Result, Store};
use futures_util::TryStreamExt;
use model::subject::param::Point;
use model::sweep::Sweep;
use model::sweep::filter::Filter;
use model::sweep::row::{Interval, Plotted};
use model::units::Bytes;
use sqlx::types::Json;
use sqlx::{QueryBuilder, Row};

impl Store {
    /// In the order of their numbers.
    pub async fn each_point(
        &self,
        key: i64,
        filter: &Filter,
        mut each: impl FnMut(u32, Point),
    ) -> Result<()> {
        let mut query = QueryBuilder::new("SELECT number, params FROM point WHERE job = ");
        only_points(query.push_bind(key), filter);
        let mut points = query.push(" ORDER BY number").build_query_as().fetch(&self.pool);
        while let Some((number, Json(params))) = points.try_next().await? {
            each(number, params);
        }
        Ok(())
    }

    /// In the order of their numbers. The filter's parameters are not looked at.
    pub async fn each_plotted(
        &self,
        key: i64,
        sweep: &Sweep,
        filter: &Filter,
        in_ns: bool,
        mut each: impl FnMut(Plotted),
    ) -> Result<()> {
        let unit = if in_ns { "ns" } else { "pct" };
        for build in sweep.builds.indices().filter(|&build| is_wanted(sweep, build, filter)) {
            let mut query = QueryBuilder::new(format!(
                "SELECT number, coalesce(baseline_frame_bytes, frame_bytes), ns, overhead_{unit}, \
                 high_{unit}, verdict IS 'same-code' FROM variant WHERE job = "
            ));
            query.push_bind(key).push(" AND number >= ").push_bind(sweep.variant_number(0, build));
            query.push(" AND number < ").push_bind(sweep.variant_number(0, build + 1));
            only_variants(&mut query, filter);
            let mut rows = query.push(" ORDER BY number").build().fetch(&self.pool);
            while let Some(row) = rows.try_next().await? {
                let overhead: Option<f64> = row.try_get(3)?;
                let high: Option<f64> = row.try_get(4)?;
                each(Plotted {
                    number: row.try_get(0)?,
                    frame: row.try_get::<Option<u64>, _>(1)?.map(Bytes),
                    ns: row.try_get(2)?,
                    is_same_code: row.try_get(5)?,
                    // Intervals are symmetric, and every column that is read takes time.
                    overhead: overhead
                        .zip(high)
                        .map(|(value, high)| Interval::around(value, high - value)),
                });
            }
        }
        Ok(())
    }
}
