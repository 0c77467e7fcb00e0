//! Profiles: named sets of protections, and the settings that they are made of.

mod catalogue;
pub mod exempt;
pub(crate) mod opt;
pub(crate) mod own;
pub mod setting;

pub use catalogue::{BUILT_IN, BuiltIn, CONTROL, Catalogue, HOST, Profile};
pub use opt::Opt;
pub use own::OwnProfile;
