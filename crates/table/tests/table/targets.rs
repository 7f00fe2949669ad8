//! What is said of a target, and the columns that stand beside it: groups, exposures and offsets.

use monolayer_table::{Examples, ReadOptions, Roles, Table};

use crate::{assert_says, encode, read, read_with, source, table};

/// A number from 0 to 1 that follows no pattern in `row`, for each `stream`.
fn noise(row: usize, stream: usize) -> f64 {
    let mixed =
        (0..3).fold((row * 31 + stream + 1) as u64, |x, _| (x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    (mixed >> 11) as f64 / (1_u64 << 53) as f64
}

fn bell(row: usize, stream: usize) -> f64 {
    (0..4).map(|part| noise(row, 4 * stream + part)).sum::<f64>() - 2.0
}

fn examples(file: &str, options: &ReadOptions, roles: &Roles) -> Examples {
    let table = Table::read(source(file, options).unwrap(), options, &mut Vec::new()).unwrap();
    table.examples(roles, &mut Vec::new()).unwrap()
}

/// What is said of a table of two idle columns, then those that `row` makes of three random numbers.
fn giveaways(header: &str, row: impl Fn(f64, f64, f64) -> String) -> String {
    let row = |at| format!("{},{},{}", bell(at, 0), bell(at, 1), row(bell(at, 2), bell(at, 3), bell(at, 4)));
    let examples =
        examples(&table(&format!("u,v,{header}"), 3000, row), &Default::default(), &Default::default());
    let encoding = examples.learn_encoding(None, &mut Vec::new()).unwrap();
    examples.giveaways(&encoding, None).iter().map(|note| format!("{note}\n")).collect()
}

#[test]
fn columns_that_give_the_target_away_are_named() {
    let one = "\"x\" gives the target \"y\" away";
    for (found, reason) in [
        (giveaways("x,y", |a, b, _| format!("{},{a}", 1.2 * a + 0.01 * b)), "other units"),
        (giveaways("x,y", |a, _, _| format!("{a},{}", (3.0 * a).exp())), "rises and falls"),
        (giveaways("x,y", |a, _, _| format!("{},{a}", u8::from(a > 0.3))), "band"),
        (giveaways("x,y", |a, _, _| format!("{a},{}", a > 1.2)), "band"),
        (
            giveaways("x,y", |a, b, _| {
                format!(
                    "{},{}",
                    ["lost", "kept", "gone", "held"][usize::from(a > 0.0) + 2 * usize::from(b > 0.0)],
                    a > 0.0
                )
            }),
            "just one",
        ),
        (
            giveaways("x,y", |a, b, _| format!("{},{}", if a > 1.2 { b } else { 0.0 }, a > 1.2)),
            "zero or empty",
        ),
        (
            giveaways("x,y", |a, b, _| {
                format!("{},{}", if a > 0.5 { b.to_string() } else { String::new() }, a > 0.5)
            }),
            "zero or empty",
        ),
    ] {
        assert_says(&found, &[one, reason, "`drop`"]);
        assert_eq!(found.lines().count(), 1, "{found}");
    }
    let two = "\"a\" and \"b\" give the target \"y\" away";
    assert_says(&giveaways("a,b,y", |a, b, _| format!("{a},{b},{}", a - 3.0 * b)), &[two, "sum"]);
    assert_says(
        &giveaways("a,b,y", |a, b, _| format!("{},{},{}", a + 3.0, b + 3.0, (a + 3.0) * (b + 3.0))),
        &[two, "product"],
    );
}

#[test]
fn easy_problems_raise_no_alarm() {
    for found in [
        giveaways("a,b,y", |a, b, c| format!("{a},{b},{}", 3.0 * a - 2.0 * b + 0.05 * c)),
        giveaways("x,y", |a, b, _| format!("{a},{}", a + 0.1 * b)),
        giveaways("a,b,y", |a, b, _| format!("{a},{b},{}", a + b > 0.0)),
        // Clusters that do not overlap, as a class and as a feature.
        giveaways("x,y", |a, b, _| format!("{},{}", b + 2.2 * a.signum(), a > 0.0)),
        giveaways("x,y", |a, b, _| format!("{},{}", u8::from(a > 0.0), b + 2.2 * a.signum())),
        giveaways("x,y", |a, b, _| format!("{},{}", a + 0.1 * b > 0.0, a > 0.0)),
    ] {
        assert_eq!(found, "");
    }
}

#[test]
fn counts_are_told_from_codes_and_grades() {
    let notes = |first: usize, sizes: &[usize]| {
        let values: Vec<usize> =
            sizes.iter().zip(first..).flat_map(|(&size, value)| vec![value; size]).collect();
        read(table("x,y", values.len(), |row| format!("{},{}", noise(row, 0), values[row]))).notes
    };
    for (first, sizes) in
        [(0, &[900, 50, 3][..]), (0, &[5, 15, 22, 22, 17, 10, 5, 2, 1]), (1, &[60, 25, 9, 2])]
    {
        assert_says(&notes(first, sizes), &["look like counts"]);
    }
    for (first, sizes) in [
        (0, &[59, 71, 48][..]),
        (0, &[50; 10]),
        (3, &[10, 53, 681, 638, 199, 18]),
        (0, &[200, 10, 150, 5]),
        (0, &[900, 20]),
    ] {
        assert!(!notes(first, sizes).contains("counts"), "{sizes:?}");
    }
}

#[test]
fn any_number_of_groups_stay_apart_and_spellings_stay_together() {
    let options = ReadOptions { groups: Some("who".into()), ..Default::default() };
    let many = table("x,y,who", 140_000, |row| format!("{},{},p{}", row % 7, row % 2, row % 70_000));
    let groups = examples(&many, &options, &Roles::default()).groups.unwrap();
    assert!(groups.into_iter().eq((0..140_000).map(|row| row % 70_000)));

    let file = "who,x,y\nAnna,1,2.5\n7,2,3.5\nanna,3,1.5\n,4,0.5\n7.0,5,1\n,6,2\n";
    assert_eq!(examples(file, &options, &Roles::default()).groups.unwrap(), [0, 1, 0, 2, 1, 2]);
    let read = read_with(file, &options, &Roles::default(), None).unwrap();
    assert_eq!(read.names, ["x"]);
    assert_says(&read.notes, &["3 groups", "2 rows where it is empty"]);
}

#[test]
fn an_exposure_and_an_offset_are_added_up_and_never_filled_in() {
    let roles = Roles { exposure: Some("years".into()), offset: Some("base".into()), ..Default::default() };
    let examples =
        examples("x,y,years,base\n1,0.5,1,-2\n2,1.5,0.5,0\n4,2,8,1\n", &Default::default(), &roles);
    let encoding = examples.learn_encoding(None, &mut Vec::new()).unwrap();
    assert_eq!((encoding.feature_names(), encoding.exposure()), (vec!["x".to_owned()], Some("years")));
    let encoded = examples.encode(&encoding, &mut Vec::new()).unwrap();
    for (found, expected) in encoded.offsets.unwrap().iter().zip([-2.0, 0.5_f64.ln(), 8_f64.ln() + 1.0]) {
        assert!((found - expected).abs() < 1e-15);
    }
    assert_eq!(encoded.lines.place(2), "line 4");
    for (file, cause) in [
        ("x,base\n1,1\n", "no column \"years\""),
        (
            "x,base,years\n1,1,1\n\n1,1,0\n",
            "line 4, column 3 (\"years\"): an exposure must be a number above 0, not \"0\"",
        ),
        ("x,base,years\n1,1,1\n1,,1\n", "line 3, column 2 (\"base\"): an offset must be a number"),
    ] {
        assert_says(&encode(&encoding, file).unwrap_err().to_string(), &[cause]);
    }
}
