//! A sheet reads as the CSV file of its values does. `files/make.py` wrote the workbooks.

use monolayer_table::{Decimal, Error, Memory, ReadOptions, Roles, Source, Table};

use crate::{Read, assert_says, encode, encode_with, file, read, read_with, refusal};

const SALES: &str = r#"size,sold on,new,note,price
1.234,2024-02-29,TRUE,"a ""b"", c",10
2.5,2024-03-01,FALSE,two lines,20
,2024-02-29,TRUE,two lines,45
4,2024-03-01,FALSE,"a ""b"", c",25
"#;

fn sheet(name: &str) -> Result<Read, Error> {
    let options = ReadOptions { sheet: Some(name.into()), ..Default::default() };
    read_with(file("sales.xlsx"), &options, &Roles::default(), None)
}

#[test]
fn the_first_visible_sheet_with_a_table_reads_as_its_text() {
    let text = read(SALES);
    for name in ["sales.xlsx", "sales.xls"] {
        let typed = read(file(name));
        assert_eq!((&typed.names, &typed.matrix, &typed.targets), (&text.names, &text.matrix, &text.targets));
        assert_eq!(encode(&text.encoding, file(name)).unwrap(), text.matrix);
    }
    let parts = [
        "\"Φύλλο 1\"; `sheet` chooses another: \"Errors\"",
        "\"Sales of the year\"",
        "9, which holds totals",
    ];
    assert_says(&read(file("sales.xlsx")).notes, &parts);
}

#[test]
fn a_sheet_is_chosen_by_name_or_number() {
    for name in ["Φύλλο 1", "φύλλο1", "4"] {
        assert_eq!(sheet(name).unwrap().matrix, read(SALES).matrix);
    }
    assert_says(&sheet("Erors").unwrap_err().to_string(), &["did you mean \"Errors\""]);
    assert_says(&sheet("Empty").unwrap_err().to_string(), &["\"Empty\" is empty"]);
}

#[test]
fn a_stored_number_needs_no_decimal_mark() {
    let encoding = read("size;y\n1,5;1\n25.000;2\n").encoding;
    for decimal in [None, Some(Decimal::Comma)] {
        let options = ReadOptions { decimal, ..Default::default() };
        assert_eq!(encode_with(&encoding, file("sales.xls"), &options).unwrap().0[..2], [1.234, 2.5]);
    }
}

#[test]
fn a_cell_without_a_value_is_named() {
    assert_says(&sheet("Errors").unwrap_err().to_string(), &["row 4, column 2 (\"y\")", "#DIV/0!"]);
    assert_says(&refusal(file("uncomputed.xlsx")), &["row 3, column 2", "formula"]);
}

#[test]
fn bad_and_large_files_are_refused() {
    assert_says(&refusal(&file("sales.xlsx")[..3000]), &["truncated"]);
    let options = ReadOptions { memory: Memory(100_000), ..Default::default() };
    let source = Source::open(&crate::path("sales.xlsx"), &options).unwrap();
    let error = Table::read(source, &options, &mut Vec::new()).err().unwrap();
    assert_says(&error.to_string(), &["memory", "unpacking"]);
}
