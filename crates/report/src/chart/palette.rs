//! Colours that people with any common colour blindness can tell apart.

use super::canvas::Font;
use plotters::style::RGBColor;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Theme {
    #[default]
    Light,
    Dark,
}

/// Okabe and Ito's palette, with its yellow darkened to show on white, and two of Paul Tol's.
const SERIES: [[RGBColor; 2]; 9] = [
    [RGBColor(0x00, 0x72, 0xb2), RGBColor(0x4d, 0xa3, 0xe0)],
    [RGBColor(0xd5, 0x5e, 0x00), RGBColor(0xf0, 0x7f, 0x2e)],
    [RGBColor(0x00, 0x9e, 0x73), RGBColor(0x21, 0xbf, 0x93)],
    [RGBColor(0xcc, 0x79, 0xa7), RGBColor(0xdd, 0x94, 0xbd)],
    [RGBColor(0xe6, 0x9f, 0x00), RGBColor(0xf2, 0xb6, 0x33)],
    [RGBColor(0x56, 0xb4, 0xe9), RGBColor(0xa5, 0xdc, 0xfa)],
    [RGBColor(0x33, 0x22, 0x88), RGBColor(0x9b, 0x8a, 0xf0)],
    [RGBColor(0x99, 0x99, 0x33), RGBColor(0xf0, 0xe4, 0x42)],
    [RGBColor(0x88, 0x22, 0x55), RGBColor(0xd0, 0x50, 0x8a)],
];

const PAPER: [RGBColor; 2] = [RGBColor(0xff, 0xff, 0xff), RGBColor(0x1b, 0x1e, 0x24)];
const INK: [RGBColor; 2] = [RGBColor(0x1f, 0x23, 0x28), RGBColor(0xe6, 0xe8, 0xeb)];
const MUTED: [RGBColor; 2] = [RGBColor(0x62, 0x6a, 0x73), RGBColor(0x9c, 0xa4, 0xae)];
const GRID: [RGBColor; 2] = [RGBColor(0xe8, 0xea, 0xed), RGBColor(0x2e, 0x33, 0x3b)];

/// Rules that turn a light chart in a page dark along with the page, so that one copy serves both.
pub fn style_sheet() -> String {
    let mut rules = String::new();
    for &[light, dark] in SERIES.iter().chain(&[PAPER, INK, MUTED, GRID]) {
        for part in ["fill", "stroke"] {
            rules += &format!("svg [{part}=\"{}\"] {{ {part}: {}; }}\n", hex(light), hex(dark));
        }
    }
    format!("@media (prefers-color-scheme: dark) {{\n{rules}}}\n")
}

/// As plotters writes it.
pub(super) fn hex(RGBColor(red, green, blue): RGBColor) -> String {
    format!("#{red:02X}{green:02X}{blue:02X}")
}

/// The profiles that are most often seen together, each at the index of its colour.
const FAVOURED: [&str; 9] =
    ["ssp-strong", "clash", "cet", "zero-init", "ssp-all", "ssp", "fortify3", "pie", "asan"];

/// A colour's index for each profile. A profile keeps its colour from chart to chart, unless
/// another in the same chart has taken it.
pub fn assign(profiles: &[&str]) -> Vec<usize> {
    let mut taken: Vec<usize> = profiles.iter().copied().filter_map(reserved_colour).collect();
    let mut colours = Vec::new();
    for profile in profiles {
        let colour = reserved_colour(profile).unwrap_or_else(|| free_colour(profile, &taken));
        taken.push(colour);
        colours.push(colour);
    }
    colours
}

fn reserved_colour(profile: &str) -> Option<usize> {
    FAVOURED.iter().position(|known| *known == profile)
}

/// The first free colour from the one that the name hashes to.
fn free_colour(profile: &str, taken: &[usize]) -> usize {
    let hash = profile.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % 10_007);
    let mut choices = (0..SERIES.len()).map(|step| (hash + step) % SERIES.len());
    choices.find(|colour| !taken.contains(colour)).unwrap_or(hash % SERIES.len())
}

impl Theme {
    fn pick(self, [light, dark]: [RGBColor; 2]) -> RGBColor {
        if self == Self::Light { light } else { dark }
    }

    pub(super) fn series(self, index: usize) -> RGBColor {
        self.pick(SERIES[index % SERIES.len()])
    }

    pub(super) fn paper(self) -> RGBColor {
        self.pick(PAPER)
    }

    pub(super) fn ink(self) -> RGBColor {
        self.pick(INK)
    }

    pub(super) fn muted(self) -> RGBColor {
        self.pick(MUTED)
    }

    pub(super) fn grid(self) -> RGBColor {
        self.pick(GRID)
    }

    pub(super) fn label(self) -> Font {
        Font { size: 11.0, is_bold: false, colour: self.muted() }
    }

    pub(super) fn heading(self, size: f64) -> Font {
        Font { size, is_bold: true, colour: self.ink() }
    }
}
