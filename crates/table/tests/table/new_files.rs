//! A new file is read as the training file was.

use monolayer_table::{ReadOptions, Roles};

use crate::{assert_says, classes, encode, read, read_with, source, strings, table};

#[test]
fn columns_are_matched_by_name() {
    let encoding = read("a,b_two,y\n1,10,1\n3,30,2\n").encoding;
    for file in [
        "b_two,a\n20,2\n",
        "y,extra,B Two,A\n,x,20,2\n",
        "a;b_two\nNA;?\n",
        "2,20\n",
        "2,20,1\n",
        "Title\na,b_two\n2,20",
    ] {
        assert_eq!(encode(&encoding, file).unwrap(), [2.0, 20.0], "{file:?}");
    }
    assert!(encode(&encoding, "a,b_two\n").unwrap().is_empty());
    assert_says(&encode(&encoding, "a\n2\n").unwrap_err().to_string(), &["no column \"b_two\""]);
    assert_says(&encode(&encoding, "a,b_twoo\n2,1\n").unwrap_err().to_string(), &["did you mean \"b_twoo\""]);
    assert_says(
        &encode(&encoding, "a,b_two,a\n2,1,3\n").unwrap_err().to_string(),
        &["two columns named \"a\""],
    );
    assert_says(
        &encode(&encoding, "a,b_two\n2,5.1x\n").unwrap_err().to_string(),
        &["line 2, column 2", "5.1x"],
    );
}

#[test]
fn without_a_header_only_the_target_may_be_absent() {
    let roles = Roles { target: strings(&["1"]), ..Default::default() };
    let encoding = read_with("7,1.5,2\n8,3.5,4\n", &ReadOptions::default(), &roles, None).unwrap().encoding;
    assert_eq!(encode(&encoding, "9,5,6\n").unwrap(), [5.0, 6.0]);
    assert_eq!(encode(&encoding, "5,6\n").unwrap(), [5.0, 6.0]);
    for file in ["5\n", "1,2,3,4\n", "5,6,\n"] {
        assert!(encode(&encoding, file).is_err(), "{file:?}");
    }
}

#[test]
fn an_unseen_category_is_none_of_the_known() {
    let encoding = read("c,y\nred,1\nblue,2\nred,3\n7,4\n").encoding;
    let matrix = encode(&encoding, "c\nRED\ngreen\n7.0\n\"\"\n").unwrap();
    assert_eq!(matrix, [0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_single_column_may_have_decimal_commas() {
    assert_eq!(encode(&read("x;y\n1,5;1\n2;3\n").encoding, "x\n1,5\n2,25\n").unwrap(), [1.5, 2.25]);
}

#[test]
fn libsvm_indices_are_those_of_training() {
    let encoding = read("1 1:1 3:1\n0 2:1\n").encoding;
    assert_eq!(encode(&encoding, "0 2:5\n1:7 4000000000:1\n").unwrap(), [0.0, 5.0, 0.0, 7.0, 0.0, 0.0]);
}

#[test]
fn a_long_file_streams_in_order() {
    let matrix =
        encode(&read("x,y\n1,1\n2,3\n").encoding, table("x", 200_000, |row| row.to_string())).unwrap();
    assert!(matrix.into_iter().eq((0..200_000).map(f64::from)));
}

#[test]
fn a_row_of_totals_is_not_scored() {
    let (file, options) = ("Id,x,y\n1,1,2\n2,5,3\n3,2,9\nTotal,8,14\n", ReadOptions::default());
    let encoding = read(file).encoding;
    let binding = encoding.bind(source(file, &options).unwrap(), &options, &mut Vec::new()).unwrap();
    assert_eq!(binding.collect(&[], None, &mut Vec::new()).unwrap().matrix, [1.0, 5.0, 2.0]);
    assert_eq!(encode(&encoding, file).unwrap(), [1.0, 5.0, 2.0]);
    assert_eq!(encode(&encoding, file.replace(",8,14", ",7,")).unwrap(), [1.0, 5.0, 2.0, 7.0]);
    // Wherever the chunks end, only the last row is the total.
    let long = table("Id,x", 100_000, |_| "Total,1".into()) + "Total,100000\n";
    assert_eq!(encode(&encoding, &long).unwrap(), [1.0; 100_000]);
}

#[test]
fn columns_of_one_name_are_matched_in_their_order() {
    let encoding = read("a,b,a,y\n1,2,3,1\n4,5,7,2\n").encoding;
    assert_eq!(encode(&encoding, "extra,a,a,b\n0,1,3,2\n").unwrap(), [1.0, 2.0, 3.0]);
    assert_says(&encode(&encoding, "a,b\n1,2\n").unwrap_err().to_string(), &["no column"]);
    assert_says(
        &encode(&encoding, "a,a,a,b\n1,2,3,4\n").unwrap_err().to_string(),
        &["named \"a\"", "needs 2"],
    );
}

#[test]
fn a_blank_line_amid_one_column_is_a_gap() {
    let encoding = read("x,y\n1,1\n3,2\n").encoding;
    assert_eq!(encode(&encoding, "x\n\n5\n\n7\n\n\n").unwrap(), [2.0, 5.0, 2.0, 7.0]);
    assert_eq!(encode(&encoding, "x\r\r\n5\r\r\n7\r\r\n").unwrap(), [5.0, 7.0]);
    let long = format!("x\r\n{}", "\r\n\r\n5\r\n".repeat(100_000));
    assert_eq!(encode(&encoding, &long).unwrap(), [2.0, 2.0, 5.0].repeat(100_000));
}

#[test]
fn a_flag_may_become_digits_but_a_date_may_not() {
    let encoding = read("on,y\nTrue,1\nFalse,2\nTrue,4\n").encoding;
    assert_eq!(encode(&encoding, "on\n1\n0.0\nTRUE\n").unwrap(), [0.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
    let (file, roles) = (
        table("day,y", 9, |row| format!("2024-01-0{},{row}", row % 3 + 1)),
        Roles { keep: strings(&["day"]), ..Default::default() },
    );
    let encoding = read_with(file, &ReadOptions::default(), &roles, None).unwrap().encoding;
    assert_says(&encode(&encoding, "day\n45292\n").unwrap_err().to_string(), &["line 2", "45292", "dates"]);
}

#[test]
fn labels_must_be_the_models() {
    let (encoding, options) = (read("x,y\n1,yes\n2,no\n").encoding, ReadOptions::default());
    let collect = |file: &str| {
        let binding = encoding.bind(source(file, &options)?, &options, &mut Vec::new())?;
        binding.collect(&[], Some(&strings(&["no", "yes"])), &mut Vec::new()).map(|encoded| encoded.targets)
    };
    assert_eq!(collect("y,x\nyes,1\n").unwrap(), classes(&[1], &["no", "yes"]));
    assert_eq!(collect("x,y\n1,yes.\n2,No.\n3,1\n").unwrap(), classes(&[1, 0, 1], &["no", "yes"]));
    assert_says(&collect("x,y\n1,y\n2,n\n").unwrap_err().to_string(), &["\"no\", \"yes\"", "\"n\", \"y\""]);
    assert_says(&collect("x\n1\n").unwrap_err().to_string(), &["no target \"y\""]);
}
