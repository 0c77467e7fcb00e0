//! Specs for the small program in `fixtures/program`.

use crate::support::{Ran, Results, Sandbox, fixture, has};

/// What a benchmark needs to report `./app cost` as its figure, which no machine's speed changes.
pub const COST: &str =
    "command = './app cost'\nread = { regex = 'cost (\\d+)', unit = 'ms', direction = 'lower' }";

impl Sandbox {
    /// With a copy of the program in `source`.
    pub fn with_program() -> Self {
        let sandbox = Self::new();
        sandbox.sh(&format!("cp -r '{}' source", fixture("program").display())).ok();
        sandbox
    }

    /// Writes `spec.toml`. Each benchmark is its name and its other lines.
    pub fn describe(&self, top: &str, build: &str, benchmarks: &[(&str, &str)]) {
        let tables: String = benchmarks
            .iter()
            .map(|(name, lines)| format!("[[program.benchmark]]\nname = '{name}'\n{lines}\n"))
            .collect();
        let head = "effort = 'quick'\nmax_passes = 4\ncompilers = 'gcc'";
        self.write("spec.toml", format!("{head}\n{top}\n[program]\nsource = 'source'\nseconds = 1\nbuild = '''{build}'''\n{tables}"));
    }

    pub fn measure(&self, flags: &str) -> Results {
        Results(self.run(&format!("run spec.toml --format json --seed 1 {flags}")).json())
    }

    /// For a sweep in which nothing can be compared.
    pub fn measure_in_vain(&self, flags: &str) -> Results {
        let ran: Ran = self.run(&format!("run spec.toml --format json {flags}"));
        ran.fails(1, "nothing could be measured");
        Results(serde_json::from_str(&ran.out).unwrap())
    }
}

impl Results {
    pub fn row(&self, profile: &str, benchmark: &str) -> &serde_json::Value {
        self.of(profile)
            .into_iter()
            .find(|row| row["params"]["benchmark"] == benchmark)
            .unwrap_or_else(|| panic!("no {profile} in {benchmark}"))
    }

    pub fn assert_failed(&self, profile: &str, benchmark: &str, status: &str, words: &str) {
        let row = self.row(profile, benchmark);
        assert!(row["status"] == status && row["value"].is_null(), "{row:#}");
        assert!(
            row["detail"]
                .as_str()
                .is_some_and(|detail| detail.contains(words) && detail.len() < 5000),
            "{row:#}"
        );
    }
}

/// The folder of the `lua-src` crate.
fn lua_source() -> String {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    let metadata = cargo
        .args(["metadata", "--format-version=1", "--filter-platform=x86_64-unknown-linux-gnu"])
        .output()
        .unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let lua = metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .find(|package| package["name"] == "lua-src")
        .unwrap();
    crate::support::text(&lua["manifest_path"]).trim_end_matches("Cargo.toml").to_owned()
}

impl Sandbox {
    /// Writes a preset to `spec.toml` with less work to do. `edits` are for sed.
    pub fn shorten(&self, preset: &str, edits: &str) {
        self.sh(&format!("coalmine presets {preset} | sed -E '{edits}' > spec.toml")).ok();
    }

    /// Measures Lua. Where there is ccache, GCC compiles each file once for each set of flags.
    pub fn measure_lua(&self, profiles: &str) -> Results {
        let compiler = if has("ccache") { "ccache gcc" } else { "gcc" };
        self.shorten("lua", "s/0000 do/00 do/; s/fibonacci.26/fibonacci(16/; s/tree.12/tree(7/; s/numbers.10000/numbers[100/");
        let kept =
            format!("CCACHE_DIR='{}/ccache' CCACHE_NOHASHDIR=1", env!("CARGO_TARGET_TMPDIR"));
        let flags = format!(
            "--source '{}' --compilers '{compiler}' --profiles {profiles} --seconds 1",
            lua_source()
        );
        Results(
            self.sh(&format!("{kept} coalmine run spec.toml --format json --effort quick {flags}"))
                .json(),
        )
    }
}
