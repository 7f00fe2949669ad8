//! Words and word pairs as features.

use std::collections::{HashMap, HashSet};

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

/// Against plain counting, over several runs of texts, with words that stand many times in one.
#[test]
fn many_texts_have_the_terms_that_counting_gives() {
    let words = |row: usize| -> Vec<String> {
        let length = if row == 7 { 3000 } else { 1 + row % 6 };
        (0..length)
            .map(|at| format!("w{}", (row * row + at * at * (1 + row / 100)) % 1009 % (23 + row / 200)))
            .collect()
    };
    let (mut counts, mut frequencies) = (Vec::new(), HashMap::<String, f64>::new());
    for words in (0..4200).map(words) {
        let mut times = HashMap::<String, f64>::new();
        let terms = words.iter().cloned().chain(words.windows(2).map(|pair| pair.join(" ")));
        terms.for_each(|term| *times.entry(format!("t: {term}")).or_default() += 1.0);
        times.keys().for_each(|term| *frequencies.entry(term.clone()).or_default() += 1.0);
        counts.push(times);
    }
    let result = as_text(&table("t,y", 4200, |row| format!("{},{row}", words(row).join(" "))), None);
    frequencies.retain(|_, texts| *texts >= 2.0);
    assert_eq!(result.names.iter().collect::<HashSet<_>>(), frequencies.keys().collect());
    let features: HashMap<&String, usize> = result.names.iter().zip(0..).collect();
    for (row, times) in result.matrix.chunks(result.names.len()).zip(&counts) {
        let weigh = |(term, times): (&String, &f64)| {
            Some((
                *features.get(term)?,
                (1.0 + times.ln()) * (1.0 + (4201.0 / (1.0 + frequencies[term])).ln()),
            ))
        };
        let expected: Vec<(usize, f64)> = times.iter().filter_map(weigh).collect();
        let length = expected.iter().map(|(_, value)| value * value).sum::<f64>().sqrt();
        assert_eq!(row.iter().filter(|&&value| value != 0.0).count(), expected.len());
        assert!(expected.iter().all(|&(feature, value)| (row[feature] - value / length).abs() < 1e-13));
    }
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
