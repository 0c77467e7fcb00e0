//! What this host and its compilers can do.

use crate::{Cancel, Result};
use lab::probe::Prober;
use lab::workshop::Workshop;
use lab::{compiler, cores};
use model::build::{Ability, Compiler, Support};
use model::profile::{BUILT_IN, Catalogue};
use model::spec::Opt;
use std::path::Path;

pub use lab::host::describe as host;

/// Every GCC and Clang on `PATH` that works, with what each makes of the built-in profiles.
/// This blocks for some seconds.
pub fn abilities(cancel: &Cancel) -> Result<Vec<Ability>> {
    let workshop = Workshop::new(cancel)?;
    let mut compilers: Vec<Compiler> = Vec::new();
    let names = [compiler::default_names(), compiler::installed_names()].concat();
    for name in names {
        let Ok(command) = compiler::command_of(&name, Path::new("/")) else { continue };
        // `gcc` and `gcc-12` are usually one compiler.
        let found = compiler::identify(&name, command, &workshop)?.ok();
        compilers.extend(found.filter(|found| {
            compilers
                .iter()
                .all(|known| known.digest != found.digest || known.family != found.family)
        }));
    }
    cores::map(&compilers, |compiler| ability(compiler, &workshop)).into_iter().collect()
}

fn ability(compiler: &Compiler, workshop: &Workshop) -> Result<Ability> {
    let prober = Prober::new(compiler, workshop);
    let mut ability = Ability {
        compiler: compiler.clone(),
        unsupported: Default::default(),
        left_out: Default::default(),
    };
    for built_in in BUILT_IN.iter() {
        let profile = Catalogue::built_in().resolve(&built_in.name).expect("it is built in");
        match prober.support(&profile, Opt::O2)? {
            Support::Unsupported(reason) => _ = ability.unsupported.insert(profile.name, reason),
            Support::Supported(recipe) if recipe.left_out.is_empty() => {}
            Support::Supported(recipe) => {
                _ = ability.left_out.insert(profile.name, recipe.left_out)
            }
        }
    }
    Ok(ability)
}
