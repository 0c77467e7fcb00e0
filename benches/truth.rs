//! Does the harness agree with plain stand-alone programs, averaged over layouts?

use crate::support::{
    Bench, PANELS, PLAIN, PROFILES, half_width, items, judge, mean, number, output, pinned, source,
};
use fastrand::Rng;

const POINTS: usize = 32;
/// How many places in `main` the calling loop takes.
const SHIFTS: usize = 16;
const REFERENCE_HALF_WIDTH: f64 = 2.0;
const ALLOWED_GAP: f64 = 3.0;
const RUN_NS: f64 = 4e6;

fn size(point: usize) -> usize {
    512 + 96 * point
}

pub fn run() -> bool {
    let curves =
        ["leaf", "fill"].into_iter().flat_map(|generator| PANELS.map(|panel| (generator, panel)));
    let verdicts: Vec<bool> =
        curves.map(|(generator, (compiler, opt))| compare(generator, compiler, opt)).collect();
    !verdicts.contains(&false)
}

/// A sweep and a pass of the reference take turns, as a busy neighbour changes the overhead itself.
fn compare(generator: &str, compiler: &str, opt: &str) -> bool {
    let bench = Bench::new();
    let range = format!("n={}..{}:96", size(0), size(POINTS - 1));
    let sweep = format!(
        "--generator {generator} --param {range} --profiles ssp-strong --opt {opt} --compilers {compiler}"
    );
    let mut reference = Reference::new(&bench, generator, compiler, opt);
    let mut passes = Vec::new();
    let mut sweeps = Vec::new();
    let alone = loop {
        let (results, _) = bench.sweep(&sweep);
        let curve =
            items(&results["curves"]).find(|curve| curve["profile"] == "ssp-strong").unwrap();
        sweeps.push(number(&curve["mean_pct"]["value"]));
        passes.push(reference.pass());
        let alone = overheads(&passes);
        if passes.len() >= 6 && (half_width(&alone) <= REFERENCE_HALF_WIDTH || passes.len() == 60) {
            break alone;
        }
    };
    let ours = mean(sweeps.iter().copied());
    let theirs = mean(alone.iter().copied());
    let half = half_width(&alone);
    let gap = ours - theirs;
    let figures = format!(
        "harness {ours:+.1}% ± {:.1}, stand-alone {theirs:+.1}% ± {half:.1}",
        half_width(&sweeps)
    );
    judge(
        half <= REFERENCE_HALF_WIDTH && gap.abs() <= ALLOWED_GAP,
        format!("{generator} {compiler} -{opt}: {figures}, gap {gap:+.1}"),
    )
}

/// Each pass's mean overhead over the points, in percent of each point's mean baseline.
fn overheads(passes: &[Vec<[f64; 2]>]) -> Vec<f64> {
    let baseline = |point: usize| mean(passes.iter().map(|pass| pass[point][0]));
    let overhead = |pass: &Vec<[f64; 2]>| {
        mean((0..POINTS).map(|p| 100.0 * (pass[p][1] - pass[p][0]) / baseline(p)))
    };
    passes.iter().map(overhead).collect()
}

/// One curve's programs: a caller and a subject in files of their own, with padding before each.
struct Reference<'a> {
    bench: &'a Bench,
    compiler: &'a str,
    rng: Rng,
}

impl<'a> Reference<'a> {
    fn new(bench: &'a Bench, generator: &str, compiler: &'a str, opt: &str) -> Self {
        for (profile, flag) in PROFILES.iter().enumerate() {
            let compile = |file: &str, object: String, define: String| {
                let own = [format!("-{opt}"), define, format!("-D{}", generator.to_uppercase())];
                output(
                    bench
                        .command(compiler)
                        .args(own)
                        .args(PLAIN)
                        .args([flag, "-c", "-o", &object])
                        .arg(source(file)),
                );
            };
            (0..SHIFTS).for_each(|shift| {
                compile(
                    "caller.c",
                    format!("caller-{profile}-{shift}.o"),
                    format!("-DSHIFT={shift}"),
                );
            });
            (0..POINTS).for_each(|point| {
                compile(
                    "subject.c",
                    format!("subject-{profile}-{point}.o"),
                    format!("-DN={}", size(point)),
                );
            });
        }
        Self { bench, compiler, rng: Rng::new() }
    }

    /// Each point's time under both profiles. A pass covers every other offset in a cache line.
    fn pass(&mut self) -> Vec<[f64; 2]> {
        for profile in 0..2 {
            let [callers, subjects] = [(); 2].map(|()| self.offsets());
            for point in 0..POINTS {
                let mut objects = [
                    [
                        self.padding(callers[point]),
                        format!("caller-{profile}-{}.o", point % SHIFTS),
                    ],
                    [self.padding(subjects[point]), format!("subject-{profile}-{point}.o")],
                ];
                self.rng.shuffle(&mut objects);
                let program = format!("program-{profile}-{point}");
                output(
                    self.bench
                        .command(self.compiler)
                        .args(objects.as_flattened())
                        .args(["-no-pie", "-o", &program]),
                );
            }
        }
        pinned(|| (0..POINTS).map(|point| self.time(point)).collect())
    }

    fn offsets(&mut self) -> Vec<usize> {
        let start = self.rng.usize(..2);
        let mut offsets: Vec<usize> =
            (0..POINTS).map(|index| start + 2 * index + 64 * self.rng.usize(..64)).collect();
        self.rng.shuffle(&mut offsets);
        offsets
    }

    fn padding(&self, bytes: usize) -> String {
        let object = format!("padding-{bytes}.o");
        if !self.bench.path(&object).exists() {
            output(
                self.bench
                    .command("as")
                    .args(["--defsym", &format!("BYTES={bytes}"), "-o", &object])
                    .arg(source("padding.s")),
            );
        }
        object
    }

    /// Of five pairs of runs, the one with the median ratio.
    fn time(&mut self, point: usize) -> [f64; 2] {
        let run = |profile: usize, calls: f64| -> f64 {
            let program = self.bench.path(&format!("program-{profile}-{point}"));
            output(self.bench.command(program).arg(format!("{calls:.0}"))).trim().parse().unwrap()
        };
        let calls = RUN_NS / run(0, 50_000.0_f64.min(RUN_NS / run(0, 100.0)));
        let mut order = [0, 1];
        let mut pairs = [[0.0; 2]; 5];
        for pair in &mut pairs {
            self.rng.shuffle(&mut order);
            for profile in order {
                pair[profile] = run(profile, calls);
            }
        }
        pairs.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
        pairs[2]
    }
}
