//! A Parquet file reads as the CSV file of its values does. `files/make.py` wrote them.

use monolayer_table::{Memory, ReadOptions, Roles};

use crate::{assert_says, encode, file, read, read_with, refusal, strings};

#[test]
fn every_type_reads_as_its_text() {
    let all = strings(&["f32", "u64", "cents", "day", "instant", "colour", "zip"]);
    for options in [
        ReadOptions::default(),
        ReadOptions { missing: strings(&["-128", "red", "1234.56"]), ..Default::default() },
        ReadOptions { categorical: all, ..Default::default() },
        ReadOptions { text: strings(&["colour", "i8"]), ..Default::default() },
    ] {
        let read = |name| read_with(file(name), &options, &Roles::default(), None).unwrap();
        let text = read("types.csv");
        for name in ["snappy.parquet", "zstd.parquet", "gzip.parquet"] {
            let typed = read(name);
            // Python writes the time of midnight.
            let names: Vec<String> = text.names.iter().map(|name| name.replace(" 00:00:00", "")).collect();
            assert_eq!((&typed.names, &typed.matrix, &typed.targets), (&names, &text.matrix, &text.targets));
            assert_eq!(encode(&typed.encoding, file(name)).unwrap(), text.matrix, "{name}");
        }
    }
    assert_eq!(read(file("snappy.parquet")).matrix[..2], [0.1, f64::from(0.1_f32)]);
}

#[test]
fn a_stored_number_needs_no_decimal_mark_but_needs_its_unit() {
    let encoding = read("x;y\n1,5;1\n25.000;2\n").encoding;
    assert_eq!(encode(&encoding, file("indexed.parquet")).unwrap(), [1.5, 2.0, 4.0]);
    let encoding = read("x,y\n5%,1\n20%,2\n").encoding;
    assert_says(&encode(&encoding, file("indexed.parquet")).unwrap_err().to_string(), &["row 1", "unit"]);
}

#[test]
fn an_index_of_pandas_is_not_the_target() {
    let result = read(file("indexed.parquet"));
    assert_eq!((result.names, result.encoding.target_names()), (strings(&["x"]), strings(&["y"])));
}

#[test]
fn a_nested_column_is_an_error_only_where_it_is_used() {
    assert_says(&refusal(file("nested.parquet")), &["\"tags\" is nested", "`drop`"]);
    let roles = Roles { drop: strings(&["tags", "place"]), ..Default::default() };
    let result = read_with(file("nested.parquet"), &ReadOptions::default(), &roles, None).unwrap();
    assert_eq!(encode(&result.encoding, file("nested.parquet")).unwrap(), [1.5, 2.0, 4.0]);
    let encoding = read("place,y\na,1\nb,2\na,4\n").encoding;
    assert_says(
        &encode(&encoding, file("nested.parquet")).unwrap_err().to_string(),
        &["\"place\" is nested"],
    );
}

#[test]
fn bad_and_large_files_are_refused() {
    assert_says(&refusal(&file("snappy.parquet")[..2000]), &["truncated"]);
    assert_says(&refusal(file("brotli.parquet")), &["Brotli", "Snappy"]);
    let options = ReadOptions { memory: Memory(2 << 20), ..Default::default() };
    let error = read_with(file("long.parquet"), &options, &Roles::default(), None).unwrap_err();
    assert_says(&error.to_string(), &["memory", "200,000 rows"]);
}
