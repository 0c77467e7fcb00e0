//! Ranges, flags, profiles and presets, without building anything.

use coalmine_model::input::InputError;
use coalmine_model::input::document::{Document, Syntax};
use coalmine_model::profile::Catalogue;
use coalmine_model::profile::setting::{Level, Setting};
use coalmine_model::seed::Seed;
use coalmine_model::subject::generator::Generator;
use coalmine_model::subject::param::{Value, Values};
use coalmine_model::sweep::build::Role;
use coalmine_model::sweep::plan::{self, Plan};
use coalmine_model::sweep::preset::{PRESETS, Preset};
use coalmine_model::sweep::spec::Spec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn spec(text: &str) -> Result<Spec, InputError> {
    Spec::read(&Document::parse("spec", text, Syntax::of(text))?)
}

fn flag(text: &str) -> Result<Values, InputError> {
    let mut document = Document::empty();
    document.set(&["params", "n"], Values::from_flag(text));
    Ok(Spec::read(&document)?.params["n"].clone())
}

fn numbers(values: &Values) -> Vec<i64> {
    values.expand().iter().map(|value| value.as_int().unwrap()).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_stepped_range_is_inclusive_even_at_the_ends_of_the_integers(
        to in prop_oneof![Just(i64::MAX), Just(i64::MIN + 5000), -5000..5000i64], length in 0..5000i64, step in prop_oneof![1..700i64, Just(i64::MAX)],
    ) {
        let from = to - length;
        let expected: Vec<i64> = (0..=length / step).map(|index| from + index * step).collect();
        prop_assert_eq!(numbers(&flag(&format!("{from}..{to}:{step}")).unwrap()), expected);
    }

    #[test]
    fn a_scaled_range_rises_and_ends_within_one_factor_of_its_end(from in 1..1000i64, to in 1000..=i64::MAX, factor in 1.05..20.0f64) {
        let values = numbers(&flag(&format!("{from}..{to}:x{factor}")).unwrap());
        let last = *values.last().unwrap();
        prop_assert!(values[0] == from && values.windows(2).all(|pair| pair[0] < pair[1]));
        prop_assert!(last <= to && (last as f64 + 1.0) * factor > to as f64 * 0.999);
    }

    #[test]
    fn any_flag_is_refused_or_means_what_it_is_written_back_as(text in "-?[0-9]{0,3}(\\.\\.|,)?-?[0-9a]{0,4}(:x?[0-9.]{0,2})?") {
        if let Ok(values) = flag(&text) {
            prop_assert_eq!(flag(&values.to_string()).unwrap().expand(), values.expand());
        }
    }

    #[test]
    fn a_profile_expression_is_refused_or_has_a_name_that_means_the_same(text in "( ?(no-|NO_)?(ssp|ssp_strong|Clash|pie|openssf|none|default|fortify2|é|) ?\\+?){1,4}") {
        let catalogue = coalmine_model::profile::Catalogue::built_in();
        match catalogue.resolve(&text) {
            Ok(profile) => prop_assert_eq!(catalogue.resolve(&profile.name).unwrap().settings, profile.settings),
            Err(error) => prop_assert!(error.message.starts_with("unknown profile `"), "{}", error),
        }
    }

    #[test]
    fn quoted_flags_are_the_same_as_a_list_of_them(flags in prop::collection::vec("[ -~]{0,12}", 0..6)) {
        let read = |cflags: serde_json::Value| spec(&serde_json::json!({"profile": {"p": {"cflags": cflags}}}).to_string()).unwrap();
        let quoted = read(shell_words::join(&flags).into());
        prop_assert_eq!(&quoted.profile["p"].cflags, &flags);
        prop_assert_eq!(quoted, read(flags.into()));
    }

    #[test]
    fn a_deal_holds_every_point_once_in_chunks_of_equal_size(points in 1..3000u32, builds in 1..200usize, seed: u64) {
        let chunks = plan::deal(points, plan::chunk_count(points, builds), Seed(seed));
        prop_assert!(chunks.iter().all(|chunk| !chunk.is_empty() && chunks[0].len() - chunk.len() <= 1));
        let mut all = chunks.concat();
        all.sort();
        prop_assert_eq!(all, (0..points).collect::<Vec<_>>());
    }
}

#[test]
fn a_comment_in_json_is_named_as_that() {
    for text in ["// mine\n{}", "/* mine */ {}", "# mine\n{}", "{\n\"seed\": 1 // mine\n}"] {
        let message = spec(text).unwrap_err().message;
        assert!(message.contains("JSON: it allows no comments"), "{text}: {message}");
    }
}

#[test]
fn an_error_shortens_the_long_text_that_it_repeats() {
    let long = "long name ".repeat(500);
    for text in [format!("'{long}' = 1"), format!("effort = '{long}'"), format!("seed = '{long}'")]
    {
        let message = spec(&text).unwrap_err().message;
        assert!(message.len() < 700, "{message}");
    }
}

#[test]
fn a_stored_sweep_is_always_dealt_the_same_way() {
    assert_eq!(plan::deal(8, 2, Seed(1)), [[6, 7, 5, 4], [0, 3, 2, 1]]);
}

#[test]
fn presets_cover_their_published_ranges() {
    for (name, param, first, last, count) in [
        ("cookie", "n", 20, 20, 1),
        ("strcpy", "n", 10, 10_000, 1000),
        ("two-stores", "n", 7200, 8999, 1800),
        ("fill-large", "n", 7200, 9000, 1801),
        ("fill", "n", 512, 3499, 2988),
        ("fill-page", "n", 512, 1450, 939),
        ("dummy-100", "dummy", 2, 1509, 1508),
        ("dummy-200", "dummy", 2, 1509, 1508),
        ("dummy-fixed", "n", 5, 1000, 996),
        ("args", "n", 1, 256, 256),
        ("overview", "n", 1, 1 << 20, 271),
    ] {
        let values = numbers(&Preset::named(name).unwrap().spec().params[param]);
        assert_eq!(
            (values[0], values[values.len() - 1], values.len()),
            (first, last, count),
            "{name}"
        );
    }
}

#[test]
fn every_preset_is_a_plan_and_reads_back_from_what_it_is_written_as() {
    for preset in PRESETS {
        let written = preset.spec();
        if written.is_program() {
            drop(plan::entries(&written).unwrap());
        } else {
            drop(Plan::new(written.clone(), 2).unwrap());
        }
        assert_eq!(spec(&written.to_toml()).unwrap(), written);
        assert_eq!(spec(&serde_json::to_string(&written).unwrap()).unwrap(), written);
    }
}

#[test]
fn the_right_side_of_a_combination_wins() {
    let level = |name: &str, setting| Catalogue::built_in().resolve(name).unwrap().level(setting);
    assert_eq!(level("ssp-all+ssp", Setting::Protector), Some(Level::On));
    assert_eq!(level("ssp-all+clash", Setting::Protector), Some(Level::All));
    assert_eq!(level("ssp-all+ssp-global", Setting::Protector), Some(Level::All));
    assert_eq!(level("openssf+no-clash", Setting::Clash), Some(Level::Off));
    assert_eq!(level("openssf+no-clash", Setting::Cet), Some(Level::On));
    assert_eq!(level("clash", Setting::Pie), Some(Level::Off));
    assert_eq!(level("default+clash", Setting::Pie), None);
}

#[test]
fn a_users_profile_shadows_a_built_in_and_may_extend_it() {
    let spec = spec(
        "[profile.both]\nextends = 'ssp+clash'\n[profile.ssp]\nextends = 'ssp'\ncflags = '-DMINE'",
    )
    .unwrap();
    let both = Catalogue::new(&spec.profile).unwrap().resolve("both").unwrap();
    assert!(both.has(Setting::Protector) && both.has(Setting::Clash) && both.cflags == ["-DMINE"]);
}

#[test]
fn every_baseline_is_measured_and_gets_a_control() {
    let text = "generator = 'leaf'\nprofiles = ['mine', 'ssp', 'm32+ssp']\n[profile.mine]\nbaseline = 'ssp'";
    let entries = Plan::new(spec(text).unwrap(), 1).unwrap().entries;
    let pairs: Vec<_> = entries
        .iter()
        .map(|entry| (&*entry.profile.name, &*entries[entry.baseline].profile.name, entry.role))
        .collect();
    assert_eq!(
        pairs,
        [
            ("none", "none", Role::Baseline),
            ("control", "none", Role::Control),
            ("ssp", "none", Role::Compared),
            ("control", "ssp", Role::Control),
            ("m32", "m32", Role::Baseline),
            ("control", "m32", Role::Control),
            ("mine", "ssp", Role::Compared),
            ("m32+ssp", "m32", Role::Compared),
        ]
    );
}

#[test]
fn braces_and_percent_signs_of_c_pass_through_a_template() {
    let source = "int ${subject}[1][1] = {{${n % 3}}};{% {# x %}\n//% for i in range(n // 2)\n${i};\n//% endfor\n";
    let point = [("n".to_owned(), Value::Int(5))].into();
    let rendered = Generator::parse("mine.c", source).unwrap().render(&point, "f").unwrap();
    assert_eq!(rendered.body, "int f[1][1] = {{2}};{% {# x %}\n0;\n1;\n");
}
