//! `.npy` files.

use monolayer_table::{Array, ReadOptions, Source, Table, Targets, Task, npy_header};

use crate::{assert_says, classes, refusal, source};

fn npy(descr: &str, shape: &[usize], data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    npy_header(descr, shape).into_iter().chain(data).collect()
}

fn array(file: Vec<u8>) -> Array {
    match source(file, &ReadOptions::default()).unwrap() {
        Source::Array(array) => array,
        _ => panic!("not read as an array"),
    }
}

#[test]
fn every_type_gives_the_same_numbers() {
    let values = [1u8, 2, 3, 100];
    for (descr, data) in [
        ("|u1", values.to_vec()),
        ("<i2", values.map(|x| i16::from(x).to_le_bytes()).concat()),
        (">i4", values.map(|x| i32::from(x).to_be_bytes()).concat()),
        ("<u8", values.map(|x| u64::from(x).to_le_bytes()).concat()),
        ("<f4", values.map(|x| f32::from(x).to_le_bytes()).concat()),
        (">f8", values.map(|x| f64::from(x).to_be_bytes()).concat()),
    ] {
        let array = array(npy(descr, &[2, 2], data));
        assert_eq!(array.convert::<f64>(0..2), [1.0, 2.0, 3.0, 100.0], "{descr}");
        assert_eq!(array.in_place::<f32>().is_some(), descr == "<f4");
    }
}

#[test]
fn every_half_float_is_exact() {
    let widened =
        array(npy("<f2", &[1 << 16], (0..=u16::MAX).flat_map(u16::to_le_bytes))).convert::<f64>(0..1 << 16);
    for (bits, value) in widened.into_iter().enumerate() {
        let (exponent, fraction) = (bits >> 10 & 31, (bits & 1023) as f64);
        let magnitude = match exponent {
            0 => fraction,
            31 if fraction > 0.0 => f64::NAN,
            31 => f64::INFINITY,
            _ => (1024.0 + fraction) * f64::from(1 << (exponent - 1)),
        };
        let expected = magnitude / f64::from(1 << 24) * if bits >> 15 == 1 { -1.0 } else { 1.0 };
        assert!(value == expected || (value.is_nan() && expected.is_nan()), "{bits:#x}");
    }
}

#[test]
fn fortran_order_is_transposed() {
    let mut file = npy("<u2", &[150, 3], (0..450u16).flat_map(|at| (at % 150 * 3 + at / 150).to_le_bytes()));
    let at = file.windows(5).position(|word| word == b"False").unwrap();
    file[at..at + 5].copy_from_slice(b"True ");
    assert!(array(file).convert::<f64>(10..150).into_iter().eq((30..450).map(f64::from)));
}

#[test]
fn labels_may_be_codes_or_strings() {
    let targets = |file: Vec<u8>| {
        let options = ReadOptions::default();
        Table::read(source(file, &options)?, &options, &mut Vec::new())?.into_targets(
            Task::Infer,
            None,
            &mut Vec::new(),
        )
    };
    let codes = targets(npy("|u1", &[100], (0..100).map(|row| row % 50))).unwrap();
    assert!(matches!(codes, Targets::Classes { labels, .. } if labels.len() == 50 && labels[10] == "10"));
    assert!(matches!(targets(npy("|u1", &[100], 0..100)).unwrap(), Targets::Values { .. }));
    let text = "né\0yes".chars().flat_map(|letter| u32::from(letter).to_le_bytes());
    assert_eq!(targets(npy("<U3", &[2], text)).unwrap(), classes(&[0, 1], &["né", "yes"]));
    let text = "1.1\u{0}1.10"
        .chars()
        .flat_map(|letter| u32::from(letter).to_le_bytes())
        .collect::<Vec<_>>()
        .repeat(3);
    assert_eq!(targets(npy("<U4", &[6], text)).unwrap(), classes(&[0, 1].repeat(3), &["1.1", "1.10"]));
    let long = targets(npy("<i8", &[6], (0..6).flat_map(|row| ((1i64 << 60) + row % 2).to_le_bytes())));
    assert_eq!(long.unwrap(), classes(&[0, 1].repeat(3), &["1152921504606846976", "1152921504606846977"]));
    let gap = npy("<f4", &[3], [1.0, f32::NAN, 2.0].map(f32::to_le_bytes).concat());
    assert_says(&targets(gap).unwrap_err().to_string(), &["row 2", "missing"]);
}

#[test]
fn damaged_arrays_are_refused() {
    assert_says(&refusal(npy("<f4", &[2, 2], [0; 15])), &["truncated", "16 bytes"]);
    assert_says(&refusal(npy("<f8", &[usize::MAX, 9], [0; 8])), &["truncated"]);
    assert_says(&refusal(&npy("<f4", &[1], [0; 4])[..50]), &["header"]);
    assert_says(&refusal(npy("|O", &[1], [0; 8])), &["Python objects"]);
    assert_says(&refusal(npy("<c8", &[1], [0; 8])), &["<c8"]);
    assert_says(&refusal(npy("<f4", &[0, 3], [])), &["empty"]);
}
