//! The options of a sweep's chart.

use super::palette::Theme;

/// What to draw of a sweep.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// A parameter for the x-axis, in place of the frame size.
    pub x: Option<String>,
    /// By default the x-axis is logarithmic when it spans a wide range.
    pub log_x: Option<bool>,
    /// Overhead in nanoseconds, in place of percent. By default it is so where percent misleads.
    pub in_ns: Option<bool>,
    /// A panel for each profile, with a curve for each compiler and level, and not the other way
    /// round. By default it is so where the profiles' costs differ by orders of magnitude.
    pub by_profile: Option<bool>,
    pub theme: Theme,
    /// By default, two swept parameters give heat maps, unless the second is only a few words.
    pub is_heat: Option<bool>,
    /// The parameter up the side of a heat map.
    pub y: Option<String>,
    /// The part of the x-axis to show.
    pub from: Option<f64>,
    pub to: Option<f64>,
    /// Series that keep their place in the legend, and are not drawn.
    pub hidden: Vec<String>,
    /// Which screenful of panels to draw, from 0.
    pub screen: usize,
    /// Whether to draw every screenful.
    pub is_whole: bool,
}

impl View {
    pub fn is_zoomed(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    pub(super) fn shows(&self, x: f64) -> bool {
        self.from.is_none_or(|from| from <= x) && self.to.is_none_or(|to| x <= to)
    }
}
