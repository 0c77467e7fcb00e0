//! What a job has made, as text, pages and pictures. All of it is laid out off the async threads.

use crate::run::{Run, Shortfall, WorkResult};
use crate::sweep::read::Results;
use crate::threads::wait;
use crate::{Engine, Result, blocking};
use model::jobs::{Answered, Job, JobResult, Labelled};
use model::sweep::answer::Answer;
use model::sweep::filter::Filter;
use report::article::Article;
use report::chart::{self, Drawing, Stack, Theme, View};
use report::table::Table;
use report::{Format, html};
use serde_json::value::RawValue;
use std::sync::Arc;

#[derive(Clone)]
pub enum Product {
    /// Its rows are read when they are needed.
    Sweep(Arc<Results>),
    /// The whole result of any other kind of job.
    Whole(Arc<dyn WholeResult>),
}

impl Run {
    /// Stores the job's result, and the line that stands for it in a list.
    pub(crate) fn finish(&self, result: &(impl Show + JobResult), headline: &str) -> WorkResult {
        let writer = self.claim.writer();
        wait(self.store().set_result(writer, result.to_json(), Some(headline), analysis::VERSION))?;
        Ok(result.shortfall())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Picture {
    Svg,
    Png,
}

/// How the result of a job is shown.
pub trait Show {
    fn answers(&self) -> Vec<Answer>;
    /// Any format but JSON. `is_whole` asks for long tables in full.
    fn text(&self, format: Format, is_whole: bool) -> String;

    /// The body of its page.
    fn part(&self) -> Result<String, html::Error>;

    /// One HTML file that needs no other.
    fn report(&self) -> Result<String, html::Error>;

    fn drawing(&self, theme: Theme) -> Box<dyn Drawing>;

    /// What the page of the variant that it explains shows of it.
    fn part_beside_variant(&self) -> Result<String, html::Error> {
        self.part()
    }

    fn shortfall(&self) -> Option<Shortfall> {
        None
    }
}

/// A result that is laid out once, as an article, and is shown from that.
pub trait ShowAsArticle {
    fn article(&self, theme: Theme) -> Article;

    /// A result whose article is slow to lay out gives these by a shorter way.
    fn answers(&self) -> Vec<Answer> {
        self.article(Theme::Light).into_answers()
    }

    /// The article whose charts make its picture.
    fn picture(&self, theme: Theme) -> Article {
        self.article(theme)
    }

    /// The table for CSV, if that is not the article's first.
    fn csv(&self) -> Option<Table> {
        None
    }

    fn shortfall(&self) -> Option<Shortfall> {
        None
    }
}

impl<T: ShowAsArticle> Show for T {
    fn answers(&self) -> Vec<Answer> {
        ShowAsArticle::answers(self)
    }

    fn text(&self, format: Format, is_whole: bool) -> String {
        match (format == Format::Csv).then(|| self.csv()).flatten() {
            Some(table) => table.render(format),
            None => self.article(Theme::Light).text(format, is_whole),
        }
    }

    fn part(&self) -> Result<String, html::Error> {
        html::article_part(&self.article(Theme::Light))
    }

    fn report(&self) -> Result<String, html::Error> {
        html::article(&self.article(Theme::Light))
    }

    fn drawing(&self, theme: Theme) -> Box<dyn Drawing> {
        Box::new(Stack::new(self.picture(theme).into_charts(), theme))
    }

    fn shortfall(&self) -> Option<Shortfall> {
        ShowAsArticle::shortfall(self)
    }
}

/// A result that can be shown and written as JSON, whatever its type.
pub trait WholeResult: Show + std::any::Any + Send + Sync {
    fn json(&self) -> Box<RawValue>;

    /// The same with the job's id and kind, laid out for people.
    fn labelled_json(&self, job: &Job) -> String;
}

impl<T: Show + JobResult + Send + Sync + 'static> WholeResult for T {
    fn json(&self) -> Box<RawValue> {
        T::to_raw_json(&Answered { answers: self.answers(), result: self })
    }

    fn labelled_json(&self, job: &Job) -> String {
        let labelled = Labelled::new(job, Answered { answers: self.answers(), result: self });
        T::to_pretty_json(&labelled) + "\n"
    }
}

impl Product {
    /// The stored result of a job, which has the type `T`, less what is private. This blocks.
    pub(crate) fn stored<T: WholeResult + JobResult>(
        engine: &Engine,
        job: &Job,
    ) -> Result<Option<Self>> {
        let Some(stored) = wait(engine.store.result_json(job.key, None))? else { return Ok(None) };
        let redactor = wait(engine.redactor_of(job))?;
        let result = T::from_json(&redactor.json(&stored)).map_err(store::Error::from)?;
        Ok(Some(Self::Whole(Arc::new(result))))
    }

    /// The result itself, if it has this type.
    pub fn downcast<T: 'static>(&self) -> Option<&T> {
        let Self::Whole(result) = self else { return None };
        (&**result as &dyn std::any::Any).downcast_ref()
    }

    /// `None` for a sweep, whose rows are streamed and whose page is made of more than its result.
    async fn of_whole<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn WholeResult) -> T + Send + 'static,
    ) -> Option<T> {
        let Self::Whole(result) = self.clone() else { return None };
        Some(blocking(move || work(&*result)).await)
    }

    pub async fn json(&self) -> Option<Box<RawValue>> {
        self.of_whole(|result| result.json()).await
    }

    pub async fn text(&self, job: &Job, format: Format, is_whole: bool) -> Option<String> {
        let job = job.clone();
        self.of_whole(move |result| match format {
            Format::Json => result.labelled_json(&job),
            _ => result.text(format, is_whole),
        })
        .await
    }

    /// The body of its page.
    pub async fn part(&self) -> Result<Option<String>> {
        Ok(self.of_whole(|result| result.part()).await.transpose()?)
    }

    pub async fn part_beside_variant(&self) -> Result<Option<String>> {
        Ok(self.of_whole(|result| result.part_beside_variant()).await.transpose()?)
    }

    /// One HTML file that needs no other.
    pub async fn report(&self) -> Result<String> {
        let product = self.clone();
        blocking(move || match product {
            Self::Sweep(results) => results.report(),
            Self::Whole(result) => Ok(result.report()?),
        })
        .await
    }

    /// Its charts, as the bytes of a file.
    pub async fn picture(&self, picture: Picture, view: View, filter: Filter) -> Result<Vec<u8>> {
        let product = self.clone();
        blocking(move || {
            let drawing = match product {
                Self::Sweep(results) => results.drawing(view, &filter)?,
                Self::Whole(result) => result.drawing(view.theme),
            };
            let bytes = match picture {
                Picture::Svg => chart::svg(&*drawing).map(String::into_bytes),
                Picture::Png => chart::png(&*drawing),
            };
            Ok(bytes.map_err(html::Error::from)?)
        })
        .await
    }
}
