//! Each column is read in one way: the whole column decides it, and the model remembers it.

use monolayer_table::{Decimal, ReadOptions, Roles};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{assert_says, encode, encode_with, read, read_with, refusal, strings, table};

/// A column `x` between tabs, with `late` cells far below the first rows and below the first chunk.
fn late(early: &str, late: &[&str]) -> String {
    const EARLY: usize = 40_000;
    table("x\ty", EARLY + late.len(), |row| {
        format!("{}\t{row}", row.checked_sub(EARLY).map_or(early, |at| late[at]))
    })
}

#[test]
fn the_whole_column_decides_its_mark() {
    assert!(read(late("3", &["2,375", "1,25", "4,875"])).matrix.ends_with(&[2.375, 1.25, 4.875]));
    assert!(read(late("3", &["2,375", "1.25", "4.875"])).matrix.ends_with(&[2375.0, 1.25, 4.875]));
    assert_eq!(read(late("25.000", &["1,5"])).matrix[0], 25_000.0);
    assert_eq!(read(late("25.000", &["3"])).matrix[0], 25.0);
    assert_says(&refusal(late("3", &["2,375"])), &["line 40002", "`Decimal::Comma`"]);
    assert_says(&refusal(late("3", &["1.5", "1,5"])), &["line 40003", "\"1,5\"", "`Decimal::Comma`"]);
    assert_says(&refusal(late("1,5", &["1.5"])), &["line 40002", "\"1.5\"", "`Decimal::Point`"]);
}

#[test]
fn the_model_remembers_the_mark() {
    let encoding = read("income\tscore\ty\n25.000\t4,5\t1\n31.500\t3\t2\n").encoding;
    assert_eq!(encode(&encoding, "income\tscore\n25.000\t5\n").unwrap(), [25_000.0, 5.0]);
    let file = "income,score\n25.000,4.5\n";
    assert_says(&encode(&encoding, file).unwrap_err().to_string(), &["\"4.5\"", "`Decimal::Point`"]);
    let options = ReadOptions { decimal: Some(Decimal::Point), ..Default::default() };
    assert_eq!(encode_with(&encoding, file, &options).unwrap().0, [25.0, 4.5]);
}

#[test]
fn the_model_remembers_the_markers() {
    let options = ReadOptions { missing: strings(&["-999", "unknwon"]), ..Default::default() };
    let result = read_with("x,y\n1,1\n-999.0,2\n3,4\n", &options, &Roles::default(), None).unwrap();
    assert_eq!(result.matrix, [1.0, 2.0, 3.0]);
    assert_eq!(result.notes.matches("no cell is").count(), 1);
    assert_says(&result.notes, &["no cell is \"unknwon\""]);
    assert_eq!(encode(&result.encoding, "x\n-999\n-998\n").unwrap(), [2.0, -998.0]);
}

#[test]
fn a_unit_is_on_every_number() {
    let encoding = read("rate,y\n5%,1\n20%,2\n").encoding;
    assert_eq!(encode(&encoding, "rate\n50%\n0\n").unwrap(), [0.5, 0.0]);
    assert_says(
        &encode(&encoding, "rate\n20%\n20\n").unwrap_err().to_string(),
        &["line 3", "\"20\"", "unit"],
    );
    assert_says(&refusal(late("1.2K", &["950"])), &["line 40002", "\"950\""]);
    assert_says(&refusal(late("950", &["1.2K"])), &["line 40002", "\"1.2K\""]);
    assert!(read(late("", &["$4292", "$1.50"])).matrix.ends_with(&[4292.0, 1.5]));
    assert!(read(late("0", &["5 kg", "7 kg"])).matrix.ends_with(&[0.0, 5.0, 7.0]));
}

#[test]
fn mixed_quantities_are_not_taken_for_identifiers() {
    let column = |cell: fn(usize) -> String| table("x,y", 60, |row| format!("{},{row}", cell(row)));
    assert_says(
        &refusal(column(|row| format!("{row} {}", ["g", "kg", "kg"][row % 3]))),
        &["\"0 g\"", "`categorical`"],
    );
    assert_says(
        &refusal(column(|row| if row % 4 == 0 { format!("<{}", 1 + row % 3) } else { row.to_string() })),
        &["\"<1\""],
    );
    assert_eq!(read(column(|row| ["1st", "2nd", "3rd"][row % 3].into())).names.len(), 3);
}

#[test]
fn amounts_are_read_as_accounts_write_them() {
    assert_eq!(read("x,y\n\"5,63,695\",1\n\"1,20,00,000.5\",2\n").matrix, [563_695.0, 12_000_000.5]);
    assert_eq!(read("x,y\n 12.50 ,1\n -   ,2\n (3.00),4\n").matrix, [12.5, 0.0, -3.0]);
    assert_eq!(read("x,y\n $12.50 ,1\n $-   ,2\n $(3.00),4\n").matrix, [12.5, 0.0, -3.0]);
    let file = "x,y\n\"1,200.50\",1\n-,2\n3.50,4\n";
    assert_says(&refusal(file), &["line 3", "zero", "`missing`"]);
    let options = ReadOptions { missing: strings(&["-"]), ..Default::default() };
    assert_eq!(read_with(file, &options, &Roles::default(), None).unwrap().matrix[1], 602.0);
}

/// The cells that a column may draw from. Most are ambiguous on their own, and some do not go together.
const KINDS: [&[&str]; 12] = [
    &["1", "25", "-999", "0", ""],
    &["1.5", "2.375", "1,200", "7", "NA"],
    &["1,5", "2,375", "25.000", "7", "-999,0"],
    &["25.000", "1.234", "3"],
    &["1,234", "3", "-"],
    &["5%", "12.5%", "0", "1.250%"],
    &["$5", "$1,200", "$-", "3", ""],
    &["1,5 kg", "2,375 kg", "7 kg", "?"],
    &["007", "7", "010", "12"],
    &["red", "Red", "blue", "NA", "", "1.0", "1"],
    &["0", "1", "2", "3+"],
    &["True", "False", "None"],
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// A row has the features that it had in training, in the whole file and in a file of its own.
    #[test]
    fn training_and_predicting_read_any_table_alike(
        kinds in prop::collection::vec(prop::sample::select(&KINDS[..]), 1..4),
        rows in prop::collection::vec(any::<[prop::sample::Index; 3]>(), 2..12),
        delimiter in prop::sample::select(&[",", ";", "\t"][..]),
        has_marker: bool,
        first_is_categorical: bool,
    ) {
        let quoted = |cell: &str| if cell.contains(delimiter) { format!("\"{cell}\"") } else { cell.to_owned() };
        let line = |row: usize| {
            let cells = kinds.iter().zip(&rows[row]).map(|(kind, index)| quoted(kind[index.index(kind.len())]));
            cells.chain([row.to_string()]).collect::<Vec<_>>().join(delimiter)
        };
        let header = [&["a", "b", "c"][..kinds.len()], &["y"]].concat().join(delimiter);
        let (missing, categorical) = (strings(&["-999"][..usize::from(has_marker)]), strings(&["a"][..usize::from(first_is_categorical)]));
        let options = ReadOptions { missing, categorical, header: Some(true), threads: 1, ..Default::default() };
        let file = table(&header, rows.len(), line);
        let trained = read_with(&file, &options, &Roles { target: strings(&["y"]), ..Default::default() }, None);
        prop_assume!(trained.is_ok());
        let trained = trained.unwrap();
        let stored = serde_json::from_value(serde_json::to_value(&trained.encoding).unwrap()).unwrap();
        let options = ReadOptions { missing: Vec::new(), categorical: Vec::new(), header: None, ..options };
        let encode = |file: &str| encode_with(&stored, file, &options).unwrap_or_else(|error| panic!("{error} in {file:?}")).0;
        prop_assert_eq!(&encode(&file), &trained.matrix, "{:?}", &file);
        for (row, features) in trained.matrix.chunks(trained.names.len()).enumerate() {
            prop_assert_eq!(encode(&table(&header, 1, |_| line(row))), features, "row {} of {:?}", row, &file);
        }
    }
}
