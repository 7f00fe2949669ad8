//! What becomes of each kind of column.

use monolayer_table::{ReadOptions, Roles, Targets, Task};

use crate::{assert_says, classes, read, read_with, refusal, strings, table};

#[test]
fn a_gap_is_filled_and_reported_never_read_as_zero() {
    for marker in ["", "NA", "NaN", "?", "n/a", "-"] {
        let result = read(format!("1,4,2\n1,{marker},2\n3,8,5\n"));
        assert_eq!(result.matrix, [1.0, 4.0, 1.0, 6.0, 3.0, 8.0]);
        assert_says(&result.notes, &["filled 1 missing number", "column 2"]);
    }
    assert_eq!(
        read(table("x,y", 7, |row| format!("{},{row}", if row == 3 { "" } else { "0.1" }))).matrix,
        [0.1; 7]
    );
    let options = ReadOptions { missing: strings(&["-999"]), ..Default::default() };
    assert_eq!(
        read_with("x,y\n1,1\n-999,2\n3,4\n", &options, &Roles::default(), None).unwrap().matrix[1],
        2.0
    );
}

#[test]
fn nothing_is_learnt_from_held_out_rows() {
    let file = "x,c,y\n1,a,1\n3,,2\n1000,rare,3\n,a,4\n";
    let result = read_with(file, &ReadOptions::default(), &Roles::default(), Some(&[0, 1])).unwrap();
    assert_eq!(result.names, ["x", "c=a", "c=(missing)"]);
    assert_eq!(result.matrix, [1.0, 1.0, 0.0, 3.0, 0.0, 1.0, 1000.0, 0.0, 0.0, 2.0, 1.0, 0.0]);
    assert_says(&result.notes, &["unseen", "\"rare\""]);
}

#[test]
fn rows_without_a_target_are_skipped() {
    let result = read("x,y\n1,none\n2,\n3,some\n4,NA\n");
    assert_eq!((result.matrix, result.targets), (vec![1.0, 3.0], classes(&[0, 1], &["none", "some"])));
    assert_says(&result.notes, &["2 rows with no target", "line 3"]);
}

#[test]
fn counters_identifiers_dates_and_prose_are_left_out() {
    let file = table("Id,day,customer_id,name,when,comment,y", 40, |row| {
        let (id, prose) = (row * 7919 % 1000, format!("this is what buyer {row} wrote"));
        format!("{},{},{id},n{row},2024-01-0{},{prose},{}", row + 1, row + 1, row % 9 + 1, row % 2)
    });
    let result = read(&file);
    assert_eq!(result.names, ["day"]);
    assert_says(
        &result.notes,
        &["\"Id\", \"customer_id\" as a row counter", "\"name\" as identifiers", "dates", "free text"],
    );
    let roles = Roles { keep: strings(&["Id"]), drop: strings(&["day"]), ..Default::default() };
    assert_eq!(read_with(&file, &ReadOptions::default(), &roles, None).unwrap().names, ["Id"]);
    assert_eq!(
        read(table("store_id,remark,y", 40, |row| format!("{},ok,{row}", row % 4))).names,
        ["store_id"]
    );
    assert_eq!(read((1..30).map(|row| format!("{row},{row}.5\n")).collect::<String>()).names, ["column 1"]);
}

#[test]
fn a_nameless_counter_is_kept_only_where_it_may_be_time() {
    let file = |target: fn(usize) -> String| {
        (1..30).map(|row| format!("{row},0.5,{}\n", target(row))).collect::<String>()
    };
    assert_eq!(read(file(|row| format!("{row}.5"))).names, ["column 1", "column 2"]);
    assert_eq!(read(file(|row| format!("class {}", row / 10))).names, ["column 2"]);
}

#[test]
fn a_column_of_countless_names_costs_no_more_than_numbers() {
    assert_eq!(
        read(table("name,x,y", 80_000, |row| format!("n{row},{row},{}", row % 2))).matrix[79_999],
        79_999.0
    );
}

#[test]
fn codes_are_text_and_strays_are_errors() {
    let codes = ["10", "007", "A1", "B2", "10"];
    assert_eq!(
        read(table("c,y", 30, |row| format!("{},{row}", codes[row % 5]))).names,
        ["c=007", "c=10", "c=A1", "c=B2"]
    );
    assert_eq!(read(table("c,y", 1500, |row| format!("level{},{row}", row % 300))).names.len(), 300);
    for rows in [3, 2000] {
        let file =
            table("a,b,y", rows, |row| format!("1,{},{row}", if row + 1 == rows { "5.1x" } else { "4.9" }));
        assert_says(&refusal(file), &[&format!("line {}, column 2 (\"b\")", rows + 1), "\"5.1x\""]);
    }
    let marked = table("age,y", 90, |row| {
        format!("{},{row}", if row % 3 == 0 { "unknown".into() } else { row.to_string() })
    });
    assert_says(&refusal(marked), &["\"unknown\"", "`missing`"]);
    let options = ReadOptions { categorical: strings(&["1"]), ..Default::default() };
    let result = read_with("v,y\n1.1,1\n1.10,2\n", &options, &Roles::default(), None).unwrap();
    assert_eq!(result.names, ["v=1.1", "v=1.10"]);
}

#[test]
fn padded_numbers_and_capped_counts_are_categories() {
    let late = table("zip,y", 600, |row| {
        format!("{},{row}.5", if row < 590 { ["60601", "94110"][row % 2] } else { "02901" })
    });
    assert_eq!(read(&late).names, ["zip=02901", "zip=60601", "zip=94110"]);
    let roles = Roles { keep: strings(&["zip"]), ..Default::default() };
    assert_eq!(read_with(late, &ReadOptions::default(), &roles, None).unwrap().matrix[599], 2901.0);
    let capped = table("kids,y", 50, |row| {
        format!("{},{row}", if row == 7 { "3+".into() } else { (row % 3).to_string() })
    });
    assert_eq!(read(capped).names, ["kids=0", "kids=1", "kids=2", "kids=3+"]);
}

#[test]
fn a_class_may_be_called_na() {
    let file = table("x,continent", 9, |row| format!("{row}.5,{}", ["EU", "NA", "AS"][row % 3]));
    assert_says(&read(&file).notes, &["3 rows with no target", "`categorical` keeps \"NA\""]);
    let options = ReadOptions { categorical: strings(&["continent"]), ..Default::default() };
    let targets = read_with(file, &options, &Roles::default(), None).unwrap().targets;
    assert_eq!(targets, classes(&[1, 2, 0].repeat(3), &["AS", "EU", "NA"]));
}

#[test]
fn only_what_could_help_is_advised() {
    let policies = read(table("IDpol,x,y", 40, |row| format!("{},{}.5,{row}", 2 * row + 1, row % 7)));
    assert_says(&policies.notes, &["left out \"IDpol\"", "`keep` overrules"]);
    let prose = table("review,x,y", 40, |row| format!("this is what buyer {row} wrote,{row}.5,{}", row % 2));
    assert_says(&read(prose).notes, &["left out \"review\" as free text; `text` makes"]);
}

#[test]
fn spellings_of_one_value_are_one_level() {
    assert_eq!(read("x,y\n1,yes\n2,Yes\n3,no\n4,yes\n").targets, classes(&[1, 1, 0, 1], &["no", "yes"]));
    assert_eq!(read("x,y\n1,é\n2,e\u{301}\n3,A\n4,a\n").targets, classes(&[2, 2, 0, 1], &["A", "a", "é"]));
}

#[test]
fn the_target_decides_the_task() {
    let labels = |file: String| match read(file).targets {
        Targets::Classes { labels, .. } => labels,
        Targets::Values { .. } => Vec::new(),
    };
    assert_eq!(labels(table("x,y", 30, |row| format!("1.5,{}", [10, 50, 9][row % 3]))), ["9", "10", "50"]);
    assert_eq!(labels(table("x,y", 4, |row| format!("1.5,{}", ["007", "1.0"][row % 2]))), ["1", "007"]);
    assert!(labels(table("x,y", 6, |row| format!("1.5,{}", row % 3))).is_empty());
    assert!(labels(table("x,y", 500, |row| format!("1.5,{}", row % 21))).is_empty());
}

#[test]
fn trailing_flags_are_one_target() {
    let file = "x,flag,c,a,b\n1.5,1,1,0,0\n2,0,0,1,0\n3,1,0,0,1\n";
    let result = read(file);
    assert_eq!(
        (result.names, result.targets),
        (strings(&["x", "flag"]), classes(&[2, 0, 1], &["a", "b", "c"]))
    );
    let roles = Roles { target: strings(&["x,flag"]), task: Task::Values, ..Default::default() };
    let targets = read_with(file, &ReadOptions::default(), &roles, None).unwrap().targets;
    assert_eq!(targets, Targets::Values { values: vec![1.5, 1.0, 2.0, 0.0, 3.0, 1.0], outputs: 2 });
}

#[test]
fn a_guessed_target_comes_with_other_candidates() {
    let result =
        read(table("kind,x,year", 30, |row| format!("{},{row}.5,{}", ["a", "b"][row % 2], 2000 + row % 3)));
    assert_says(&result.notes, &["took \"year\"", "such as \"kind\""]);
}
