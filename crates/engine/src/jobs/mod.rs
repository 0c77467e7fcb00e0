//! The kinds of job. To add one, write its module and name it in `list`.

mod audit;
mod children;
mod detect;
mod entropy;
pub mod explain;
mod kind;
mod lifecycle;
mod list;
mod odds;
mod product;
mod source;
pub mod split;
pub mod study;
mod sweep;
mod trim;
mod why;

pub use kind::{JobKind, Needs, Permit, Preparation, Schemas, Topic};
pub use list::{KINDS, KindEntry, kind_of};
pub use product::{Picture, Product, Show, WholeResult};
