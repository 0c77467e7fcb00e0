//! Compiles and links with one recipe.

use crate::os::scratch_dir::ScratchDir;
use crate::toolchain::{flags, kept, pieces};
use crate::{Built, Result};
use model::sweep::build::{Compiler, Family, Recipe};

/// A compiler with one recipe.
#[derive(Clone, Copy)]
pub struct Tool<'a> {
    pub compiler: &'a Compiler,
    pub recipe: &'a Recipe,
    pub scratch_dir: &'a ScratchDir,
}

pub fn compile_command(
    compiler: &Compiler,
    cflags: &[String],
    source: &str,
    object: &str,
) -> Vec<String> {
    [&compiler.command, cflags, &["-c", source, "-o", object].map(String::from)].concat()
}

pub fn link_command(
    compiler: &Compiler,
    recipe: &Recipe,
    objects: &[String],
    executable: &str,
) -> Vec<String> {
    let quiet = match compiler.family {
        Family::Clang => vec!["-Qunused-arguments".to_owned()],
        Family::Gcc => Vec::new(),
    };
    let output = ["-o", executable].map(String::from);
    let cflags: Vec<String> =
        recipe.cflags.iter().filter(|flag| !pieces::is_only_for_compiling(flag)).cloned().collect();
    [&compiler.command, &cflags, &quiet, objects, &recipe.ldflags, &output].concat()
}

impl Tool<'_> {
    /// Gives the name of the object file.
    pub fn compile(&self, text: &str) -> Result<Built<String>> {
        if !self.recipe.added.contains_key(&model::profile::setting::Setting::WindowsAbi) {
            return self.compile_subject(text);
        }
        pieces::write_windows_headers(self.scratch_dir)?;
        match self.compile_subject(text)? {
            Ok(object) => Ok(pieces::bridge(&object, self.scratch_dir)?.map(|()| object)),
            failed => Ok(failed),
        }
    }

    /// Builds one C++ source into an executable, with some objects. Gives the names of both files.
    pub fn build_cxx(&self, text: &str, objects: &[String]) -> Result<Built<[String; 2]>> {
        let mut recipe = self.recipe.clone();
        recipe.cflags.extend(flags::AS_CXX.map(String::from));
        let object = match (Tool { recipe: &recipe, ..*self }).compile(text)? {
            Ok(object) => object,
            Err(log) => return Ok(Err(log)),
        };
        let mut recipe = self.recipe.clone();
        recipe.ldflags.push(flags::cxx_linking(self.compiler.family).to_owned());
        let linked = Tool { recipe: &recipe, ..*self }
            .link(&[objects, std::slice::from_ref(&object)].concat())?;
        Ok(linked.map(|(executable, _)| [object, executable]))
    }

    /// Tests build the same subjects over and over, and edit no header or library between two runs.
    #[cfg(feature = "testing")]
    fn keeps_for_tests(&self) -> bool {
        let mut all = self.recipe.cflags.iter().chain(&self.recipe.ldflags);
        std::env::var_os("COALMINE_TEST_KEEP_OBJECTS").is_some()
            && all.all(|flag| flags::is_built_in(flag))
    }

    fn compile_subject(&self, text: &str) -> Result<Built<String>> {
        let cflags = &self.recipe.cflags;
        #[cfg(feature = "testing")]
        if self.keeps_for_tests() {
            let input = (cflags, text, crate::runtime::x86::WINDOWS_LIBC);
            return kept::object(self.compiler, &input, self.scratch_dir, || {
                self.run_compiler(cflags, text)
            });
        }
        self.run_compiler(cflags, text)
    }

    /// Compiles C of coalmine's own, with flags of its own.
    pub fn compile_own(&self, cflags: &[String], text: &str) -> Result<Built<String>> {
        kept::object(self.compiler, &(cflags, text), self.scratch_dir, || {
            self.run_compiler(cflags, text)
        })
    }

    fn run_compiler(&self, cflags: &[String], text: &str) -> Result<Built<String>> {
        let source = self.scratch_dir.write("unit", ".c", text)?;
        let object = self.scratch_dir.name("unit", ".o");
        let compiled =
            self.scratch_dir.run(&compile_command(self.compiler, cflags, &source, &object))?;
        self.scratch_dir.remove(&source);
        Ok(compiled.map(|_| object))
    }

    /// Gives the name of the executable, and what the linker said.
    pub fn link(&self, objects: &[String]) -> Result<Built<(String, String)>> {
        let executable = self.scratch_dir.name("variants", "");
        let mut objects = objects.to_vec();
        for piece in pieces::of(self.recipe) {
            match pieces::object(piece, self.compiler, self.recipe, self.scratch_dir)? {
                Ok(object) => objects.push(object),
                Err(log) => return Ok(Err(log)),
            }
        }
        let argv = link_command(self.compiler, self.recipe, &objects, &executable);
        #[cfg(feature = "testing")]
        if self.keeps_for_tests() {
            let linked = kept::executable(
                self.compiler,
                self.recipe,
                &objects,
                &executable,
                self.scratch_dir,
                || self.scratch_dir.run(&argv),
            )?;
            return Ok(linked.map(|output| (executable, output)));
        }
        Ok(self.scratch_dir.run(&argv)?.map(|output| (executable, output)))
    }
}
