//! Feeds a sweep's stored rows to its charts and its report. Call these inside [`crate::blocking`].

use crate::Result;
use crate::sweep::read::Results;
use crate::threads::wait;
use model::sweep::Subject;
use model::sweep::filter::{Filter, Zoom};
use report::chart::{Drawing, Plot, PlotBuilder, Stack, View};
use report::html;

impl Results {
    /// Whether it is drawn as a forest plot, and not as curves.
    pub fn is_forest(&self) -> bool {
        match &self.sweep.subject {
            Subject::Generator(generator) => {
                generator.curve_points == 1 && (7..=100).contains(&self.sweep.points)
            }
            Subject::Programs(_) => true,
        }
    }

    /// The part of the x-axis that a view shows.
    pub fn zoom(&self, view: &View) -> Result<Zoom> {
        let param = PlotBuilder::new(&self.summary, &self.sweep, view.clone())?.x_param();
        Ok(Zoom { param, from: view.from, to: view.to })
    }

    /// Its curves. This blocks.
    pub fn plot(&self, view: View, filter: &Filter) -> Result<Plot> {
        let key = self.summary.sweep.job.key;
        let shown = self.redactor.value((*self.sweep).clone()).map_err(store::Error::from)?;
        let mut builder = PlotBuilder::new(&self.summary, &shown, view)?;
        let in_ns = builder.in_ns();
        wait(self.store.each_point(key, filter, |number, point| builder.place(number, &point)))?;
        wait(self.store.each_plotted(key, &self.sweep, filter, in_ns, |row| builder.add(row)))?;
        Ok(builder.finish())
    }

    /// Its chart as one picture. This blocks.
    pub(crate) fn drawing(&self, view: View, filter: &Filter) -> Result<Box<dyn Drawing>> {
        filter.check(&self.sweep)?;
        if !self.is_forest() {
            return Ok(Box::new(self.plot(view, filter)?));
        }
        let rows = wait(self.all_rows(filter.clone()))?;
        Ok(Box::new(Stack::new(report::forests::charts(&self.summary, &rows, &view), view.theme)))
    }

    /// One HTML file that needs no other. This blocks.
    pub(crate) fn report(&self) -> Result<String> {
        let all = Filter::default();
        Ok(if self.is_forest() {
            html::program(&self.summary, &wait(self.all_rows(all))?)
        } else {
            html::sweep(
                &self.summary,
                &self.plot(View { is_whole: true, ..View::default() }, &all)?,
            )
        }?)
    }
}
