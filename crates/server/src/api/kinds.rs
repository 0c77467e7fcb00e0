//! The parts of the API's description that are made from the list of the kinds of job.

use engine::jobs::{KINDS, Schemas};
use model::sweep::answer::Answer;
use utoipa::openapi::{
    AllOfBuilder, ArrayBuilder, ObjectBuilder, OneOf, OpenApi, Ref, RefOr, Schema, Type,
};
use utoipa::{PartialSchema, ToSchema};

/// Describes a request for a job of any kind.
pub struct JobRequest;

/// Describes the result of a job of any kind.
pub struct JobResult;

fn one_of(items: impl Iterator<Item = RefOr<Schema>>) -> RefOr<Schema> {
    Schema::OneOf(OneOf { items: items.collect(), ..OneOf::new() }).into()
}

fn word_among(words: impl IntoIterator<Item = &'static str>) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String).enum_values(Some(words))
}

fn results() -> impl Iterator<Item = Schemas> {
    KINDS.iter().flat_map(|kind| (kind.results)())
}

impl PartialSchema for JobRequest {
    fn schema() -> RefOr<Schema> {
        one_of(KINDS.iter().map(|kind| {
            let tag =
                ObjectBuilder::new().property("kind", word_among([kind.name])).required("kind");
            let fields = Ref::from_schema_name((kind.request)().name);
            Schema::AllOf(AllOfBuilder::new().item(fields).item(tag).build()).into()
        }))
    }
}

impl ToSchema for JobRequest {
    fn schemas(all: &mut Vec<(String, RefOr<Schema>)>) {
        all.extend(KINDS.iter().flat_map(|kind| (kind.request)().all));
    }
}

impl PartialSchema for JobResult {
    fn schema() -> RefOr<Schema> {
        let answers = ArrayBuilder::new().items(Ref::from_schema_name(Answer::name()));
        let answered = ObjectBuilder::new().property("answers", answers).required("answers");
        let of_kind = one_of(results().map(|result| Ref::from_schema_name(result.name).into()));
        Schema::AllOf(AllOfBuilder::new().item(answered).item(of_kind).build()).into()
    }
}

impl ToSchema for JobResult {
    fn schemas(all: &mut Vec<(String, RefOr<Schema>)>) {
        all.extend(results().flat_map(|result| result.all));
    }
}

/// Lists the values of `Kind`, which the type itself does not know.
pub fn name_kinds(description: &mut OpenApi) {
    let names = word_among(KINDS.iter().map(|kind| kind.name));
    description.components.get_or_insert_default().schemas.insert("Kind".to_owned(), names.into());
}
