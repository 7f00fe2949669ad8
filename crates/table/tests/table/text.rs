//! Words and word pairs as features.

use monolayer_table::{ReadOptions, Roles};

use crate::{Read, assert_says, encode, read, read_with, refusal, source, strings, table};

fn as_text(file: &str, rows: Option<&[u32]>) -> Read {
    let options = ReadOptions { text: strings(&["t"]), header: Some(true), ..Default::default() };
    read_with(file, &options, &Roles::default(), rows).unwrap()
}

#[test]
fn terms_are_weighted_by_tf_idf() {
    let file = "y,t\n1,Good film. Good!\n2,a good FILM\n3,good grief\n4,NA\n";
    let result = as_text(file, None);
    assert_eq!(result.names, ["t: good", "t: film", "t: good film"]);
    let (good, film) = ((1.0 + 2f64.ln()) * (1.0 + (5.0f64 / 4.0).ln()), 1.0 + (5.0f64 / 3.0).ln());
    let length = (good * good + 2.0 * film * film).sqrt();
    assert!(
        result
            .matrix
            .iter()
            .zip([good, film, film])
            .all(|(found, value)| (found - value / length).abs() < 1e-15)
    );
    assert_eq!(result.matrix[6..], [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    assert_eq!(encode(&result.encoding, file).unwrap(), result.matrix);
    // A word that the model lacks still parts its neighbours.
    assert_eq!(encode(&result.encoding, "t\ngood old film\n").unwrap()[2], 0.0);
    assert_eq!(as_text(file, Some(&[0, 2])).names, ["t: good"]);
}

#[test]
fn any_script_has_words() {
    for (text, terms) in [
        ("很好ok", &["很", "好", "ok", "很 好", "好 ok"][..]),
        ("ดีมา", &["ดี", "ม", "า", "ดี ม", "ม า"]),
        ("अच्छी फ़िल्म", &["अच्छी", "फ़िल्म", "अच्छी फ़िल्म"]),
        ("ＳＣＨÖＮ—좋다", &["schön", "좋다", "schön 좋다"]),
    ] {
        let names = as_text(&table("t,y", 2, |row| format!("{text},{row}")), None).names;
        assert_eq!(names, terms.iter().map(|term| format!("t: {term}")).collect::<Vec<_>>());
    }
}

#[test]
fn free_text_is_used_if_nothing_else_is_left() {
    for sentence in ["this is what the buyer wrote", "这是买家写下的一句评论"] {
        let result = read(table("id,review,y", 40, |row| format!("{row},{sentence} {row},{}", row % 2)));
        assert_says(&result.notes, &["left out \"id\"", "tf-idf"]);
    }
}

#[test]
fn every_text_of_a_long_file_is_kept() {
    let file = table("t,y", 70_000, |row| format!("{} n{row} a b c,{}", ["bad", "good"][row % 2], row % 2));
    assert_says(&refusal(&file), &["\"t\" has over 65,536 texts", "`text`"]);
    let (result, options) = (as_text(&file, None), ReadOptions::default());
    let width = result.names.len();
    assert_eq!(result.matrix[..2 * width], result.matrix[69_998 * width..]);
    let binding = result.encoding.bind(source(&file, &options).unwrap(), &options, &mut Vec::new()).unwrap();
    assert!(binding.collect(&[], None, &mut Vec::new()).unwrap().matrix == result.matrix);
}
