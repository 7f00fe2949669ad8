//! One table, saved in many ways.

use std::io::Write;

use monolayer_table::{Decimal, ReadOptions, Roles, Targets};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{assert_says, classes, read, read_with, refusal, table};

const CLEAN: &str = "size,mass,kind\n1.5,-1200.25,a\n2.5,30,b\n0.125,4,a\n7,5.5,b\n";
const MATRIX: [f64; 8] = [1.5, -1200.25, 2.5, 30.0, 0.125, 4.0, 7.0, 5.5];

#[test]
fn every_form_gives_the_clean_result() {
    let european = CLEAN.replace(',', ";").replace('.', ",");
    let quoted = format!("\"{}\"\n", CLEAN.trim().replace(',', "\", \"").replace('\n', "\"\n\""));
    let forms = [
        CLEAN.to_owned(),
        CLEAN.trim().to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(",a\n", ",a,\n").replace(",b\n", ",b,\n"),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', "   "),
        CLEAN.replace(',', " , "),
        CLEAN.replace("-1200.25", "\"-1,200.25\""),
        CLEAN.replace("-1200.25", "(1200.25)"),
        CLEAN.replace("-1200.25", "−1200.25"),
        CLEAN.replace("-1200.25", "-1.20025E+03"),
        CLEAN.replace("30", "３０"),
        CLEAN.replace("\n7", "\n# a comment\n7"),
        CLEAN.replace("kind\n", "kind\ncm,kg,\n"),
        format!("{CLEAN}11.125,-1160.75,Total\n"),
        CLEAN.replace("\n7", "\nsize,mass,kind\n7"),
        CLEAN.replace("\n7", "\n\u{feff}size,mass,kind\r\n7"),
        CLEAN
            .lines()
            .zip(0..)
            .map(|(line, row)| if row == 0 { format!("{line}\n") } else { format!("\"{row}\",{line}\n") })
            .collect(),
        format!("# {CLEAN}"),
        format!("```csv\n{CLEAN}```\n"),
        format!("Parcels\n\n{CLEAN}"),
        format!("Parcels,,\nExported:,2024-01-02,\n,,\n{CLEAN}"),
        format!("Measured,,Judged\n{CLEAN}"),
        format!("sep=;\n{european}"),
        european.replace("1200", "1.200"),
        european.replace("1200", "1\u{a0}200"),
        european.replace(';', "\t"),
        european,
        quoted.replace('.', ","),
        quoted,
    ];
    for form in forms {
        let result = read_with(&form, &ReadOptions::default(), &Roles::default(), None);
        let result = result.unwrap_or_else(|error| panic!("{error} in {form:?}"));
        assert_eq!(result.names, ["size", "mass"], "{form:?}");
        assert_eq!(result.matrix, MATRIX, "{form:?}");
        assert_eq!(result.targets, classes(&[0, 1, 0, 1], &["a", "b"]), "{form:?}");
    }
}

#[test]
fn character_sets_are_decoded() {
    let korean = "키,몸무게,성별\n170,65,남자\n160,50,여자\n";
    let brief = "가격,y\n1,2\n2,4\n";
    let western = "Größe,Gewicht,Qualität\n170,65,mäßig\n160,50,schön\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{korean}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    for (file, text) in [
        (encoding_rs::EUC_KR.encode(korean).0.to_vec(), korean),
        (encoding_rs::WINDOWS_1252.encode(western).0.to_vec(), western),
        (utf16(u16::to_le_bytes), korean),
        (utf16(u16::to_be_bytes), korean),
    ] {
        let (decoded, clean) = (read(file), read(text));
        assert_eq!((decoded.names, decoded.targets), (clean.names, clean.targets));
    }
    // One word is too little for the detector, so the note and the setting are the remedy.
    let brief = encoding_rs::EUC_KR.encode(brief).0;
    assert_says(&read(&brief).notes, &["read the text as", "`charset` overrules"]);
    let options = ReadOptions { charset: Some("cp949".parse().unwrap()), ..Default::default() };
    assert_eq!(read_with(brief, &options, &Roles::default(), None).unwrap().names, ["가격"]);
    let unmarked = &utf16(u16::to_le_bytes)[2..];
    assert_says(&refusal(unmarked), &["`charset` utf-16le"]);
    let options = ReadOptions { charset: Some("utf-16le".parse().unwrap()), ..Default::default() };
    assert_eq!(read_with(unmarked, &options, &Roles::default(), None).unwrap().names, ["키", "몸무게"]);
}

#[test]
fn a_code_page_is_noticed_however_late_it_shows() {
    let text =
        table("x,y", 100_000, |row| format!("{row}.5,{}", if row < 99_990 { "plain" } else { "café crème" }));
    let result = read(encoding_rs::WINDOWS_1252.encode(&text).0);
    assert!(matches!(result.targets, Targets::Classes { labels, .. } if labels == ["café crème", "plain"]));
}

#[test]
fn every_member_of_a_gzip_file_is_read() {
    let mut file = Vec::new();
    for part in [&CLEAN[..20], &CLEAN[20..]] {
        let mut member = flate2::write::GzEncoder::new(&mut file, flate2::Compression::fast());
        member.write_all(part.as_bytes()).unwrap();
        member.finish().unwrap();
    }
    assert_eq!(read(&file).matrix, MATRIX);
    assert_eq!(read([&file[..], &[0; 512]].concat()).matrix, MATRIX);
    assert_says(&refusal([&file[..], b"\0 and more text"].concat()), &["gzip", "damaged"]);
    assert_says(&refusal(&file[..file.len() - 6]), &["gzip", "truncated"]);
}

#[test]
fn headers_are_told_from_data() {
    for (file, first_name, rows) in [
        ("1.5,2,a\n2.5,3,b\n", "column 1", 2),
        ("0,1\n1,2.5\n2,4\n", "column 1", 3),
        ("NA,2,a\n2.5,3,b\n3,4,a\n", "column 1", 3),
        ("0,1,2,label\n0.5,1.5,9.5,a\n1,2,4,b\n", "0", 2),
        ("2019,2020,total\n5,6,11\n1,2,3\n7,7,14\n", "2019", 3),
        ("colour,ripe\nred,yes\ntan,no\n", "colour=red", 2),
        ("red,yes\ntan,no\nred,yes\n", "column 1=red", 3),
        (",x,y\n0,1.5,2\n1,2.5,4\n2,3,9\n", "x", 3),
        ("# x y\n1.5 2\n2.5 4\n3 9\n", "x", 3),
    ] {
        let result = read(file);
        assert_eq!(
            (&*result.names[0], result.matrix.len() / result.names.len()),
            (first_name, rows),
            "{file:?}"
        );
    }
    let spectra =
        |first| table(first, 8, |row| format!("0.5{row},0.6{row},0.4{row},{}", ["red", "white"][row % 2]));
    assert_eq!(read(spectra("900,902.5,905,variety")).names, ["900", "902.5", "905"]);
    assert_eq!(read(spectra("0.4,0.6,0.9,red")).matrix.len(), 27);
    let options = ReadOptions { header: Some(true), skip_lines: Some(1), ..Default::default() };
    assert_eq!(read_with("9,9\n5,3\n1,2\n2,4\n", &options, &Roles::default(), None).unwrap().names, ["5"]);
}

#[test]
fn an_ambiguous_number_is_not_guessed() {
    let file = "x;y\n1,234;1\n2,500;2\n7;3\n";
    assert_says(&refusal(file), &["line 2", "\"1,234\"", "`Decimal::Comma`"]);
    for (decimal, first) in [(Decimal::Comma, 1.234), (Decimal::Point, 1234.0)] {
        let options = ReadOptions { decimal: Some(decimal), ..Default::default() };
        assert_eq!(read_with(file, &options, &Roles::default(), None).unwrap().matrix[0], first);
    }
    assert_eq!(read("x;y\n1.234;1,5\n2.500;2\n7;3\n").matrix, [1234.0, 2500.0, 7.0]);
}

#[test]
fn units_beside_every_number_are_read() {
    let result = read("a,b,c,y\n5 kg,$1.50,20%,1\n6.5 kg,\"-$1,000\",50%,2\n");
    assert_eq!(result.matrix, [5.0, 1.5, 0.2, 6.5, -1000.0, 0.5]);
    let mixed = table("mass,y", 30, |row| format!("{row} {},{row}", if row == 0 { "g" } else { "kg" }));
    assert_says(&refusal(mixed), &["line 2", "\"0 g\""]);
}

#[test]
fn libsvm_rows_become_dense() {
    let result = read("# made by hand\n+1 1:0.5 3:2 \r\n-1 qid:4 2:-1 # remark\n\n+1\n");
    assert_eq!(result.names, ["1", "2", "3"]);
    assert_eq!(result.matrix, [0.5, 0.0, 2.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0]);
    assert_eq!(result.targets, classes(&[1, 0, 1], &["-1", "1"]));
    assert_eq!(read("1 1:7\nNA 1:9 2:9\n0 2:8\n").matrix, [7.0, 0.0, 0.0, 8.0]);
    assert_eq!(read("1 0:7\n0 1:8\n").matrix, [7.0, 0.0, 0.0, 8.0]);
}

#[test]
fn chunks_and_threads_change_nothing() {
    let texts = ["plain", "\"two\r\nlines\"", "\"a \"\"quote\"\", and a comma\"", "5\" nail", ""];
    let file = table("x,text,y", 60_000, |row| format!("{row}.25,{},{}\r", texts[row % 5], row % 2));
    for threads in [1, 3] {
        let options = ReadOptions { threads, ..Default::default() };
        let result = read_with(&file, &options, &Roles::default(), None).unwrap();
        assert_eq!(
            result.names[1..5],
            ["text=5\" nail", "text=a \"quote\", and a comma", "text=plain", "text=two\nlines"]
        );
        assert_eq!(result.matrix.len(), 60_000 * 6);
        for (row, values) in result.matrix.chunks(6).enumerate() {
            assert_eq!((values[0], values[[3, 4, 2, 1, 5][row % 5]]), (row as f64 + 0.25, 1.0));
        }
        let error = read_with(format!("{file}1,2\n{file}"), &options, &Roles::default(), None).unwrap_err();
        assert_says(&error.to_string(), &["line 72002:"]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn floats_read_back_exactly(values in prop::collection::vec(prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL, 2..40), comma: bool) {
        let file = table("x;y", values.len(), |row| format!("{:e};{row}.5", values[row]));
        prop_assert_eq!(read(if comma { file.replace('.', ",") } else { file }).matrix, values);
    }

    #[test]
    fn any_text_gives_a_finite_matrix_or_an_error(file in "([0-9]|[-,,;;\t \"\n\n\r.:#é$]|NA|ab|e9|1:2){0,60}") {
        if let Ok(result) = read_with(&file, &ReadOptions::default(), &Roles::default(), None) {
            prop_assert!(result.matrix.iter().all(|value| value.is_finite()));
        }
    }
}
