//! Rebuilds the crate when a migration is added, as `sqlx::migrate!` cannot notice that itself.

fn main() {
    println!("cargo::rerun-if-changed=../../migrations");
}
