//! Typed positions in a sweep's lists, so that one kind cannot be passed for another.
//!
//! In JSON an id is a plain number, and a list that it indexes is a plain array.

use index_vec::{IndexVec, define_index_type};

define_index_type! {
    /// A position among a sweep's builds.
    pub struct BuildId = usize;
}

define_index_type! {
    /// A position among a sweep's benchmarks. A suite numbers them through all its programs.
    pub struct BenchmarkId = usize;
}

define_index_type! {
    /// A position among a sweep's compilers.
    pub struct CompilerId = usize;
}

/// One benchmark under one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellId {
    pub build: BuildId,
    pub benchmark: BenchmarkId,
}

/// A list with one item for each build.
pub type PerBuild<T> = IndexVec<BuildId, T>;

/// A list with one item for each benchmark.
pub type PerBenchmark<T> = IndexVec<BenchmarkId, T>;

/// A list with one item for each compiler.
pub type PerCompiler<T> = IndexVec<CompilerId, T>;
