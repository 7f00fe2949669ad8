//! Each bad file gets one error with the cause and the place.

use monolayer_table::{Memory, ReadOptions, Roles, Task};

use crate::{assert_says, read_with, refusal, strings, table};

#[test]
fn bad_files() {
    let cases: [(&[u8], &[&str]); 19] = [
        (b"", &["empty"]),
        (b"a,b\n", &["no rows"]),
        (b"a\n1\n2\n", &["1 column"]),
        (b"a,b,y\n1,2\n3,4,5\n6,7,8\n", &["line 2", "2 cells", "header has 3"]),
        (b"a,b,y\n1,2,3\n3,4,5,6\n6,7,8\n", &["line 3", "4 cells"]),
        (b"1,2\n3,4,5\n6,7,8\n", &["line"]),
        (b"a,b,y\n1,2,3\n4,5,6\n7,", &["line 4", "truncated"]),
        (b"a,y\n1,2\n-inf,3\n4,5\n", &["line 3, column 1 (\"a\")", "infinite"]),
        (b"a,y\n1,2\n1e999,3\n4,5\n", &["line 3", "infinite"]),
        (b"a,y\n1,2\n\"3,4\n5,6\n", &["line 3", "quote"]),
        (b"a,y\n1,cat\n2,cat\n", &["\"y\"", "only one class", "\"cat\""]),
        (
            b"t\tx\ty\n\"Best\t1\t2\nb\t3\t4\nworst\"\t5\t6\nb\t7\t8\n",
            &["line 2, column 1", "quote", "line 4"],
        ),
        (b"Price,a,y\nTicker,X,X\nDate,,\nd,1,2\ne,3,4\nd,5,7\ne,8,9\n", &["lines 2 to 3", "`skip_lines` 3"]),
        (b"PK\x03\x04....", &["zip"]),
        (b"[{\"a\": 1}]", &["JSON"]),
        (b"\n<!DOCTYPE html>\n<html>", &["HTML"]),
        (b"1 1:2\n0 2:x\n", &["line 2", "\"2:x\""]),
        (b"1 1:2 1:3\n", &["line 1", "twice"]),
        (b"1 1:2\n0 4000000000:1\n", &["memory", "4000000000", "line 2"]),
    ];
    for (file, parts) in cases {
        assert_says(&refusal(file), parts);
    }
}

#[test]
fn bad_targets() {
    let refuse =
        |file: &str, roles| read_with(file, &ReadOptions::default(), &roles, None).unwrap_err().to_string();
    let file = table("kind,price,name", 50, |row| format!("{},{row}.5,n{row}", ["a", "b"][row % 2]));
    let target = |name, task| Roles { target: strings(&[name]), task, ..Default::default() };
    assert_says(&refusal(&file), &["\"name\"", "names, not classes", "\"price\", \"kind\""]);
    assert_says(&refuse(&file, target("price", Task::Classes)), &["`Task::Values`"]);
    assert_says(&refuse(&file, target("kind", Task::Values)), &["line 2", "not a number"]);
    assert_says(&refuse(&file, target("prise", Task::Infer)), &["did you mean \"price\""]);
    assert_says(&refuse(&file, target("4", Task::Infer)), &["3 columns"]);
    let weights = Roles { weights: Some("w".into()), ..Default::default() };
    assert_says(&refuse("x,y,w\n1,2,1\n\n2,3,-1\n", weights), &["line 4", "weight"]);
}

#[test]
fn a_matrix_over_the_limit_is_refused() {
    let options = ReadOptions { memory: "100K".parse().unwrap(), ..Default::default() };
    assert_eq!(options.memory, Memory(102_400));
    for (size, bytes) in
        [("8G", 8 << 30), ("8GB", 8 << 30), ("8 GiB", 8 << 30), ("1.5m", 3 << 19), ("1e3", 1000)]
    {
        assert_eq!(size.parse::<Memory>().unwrap(), Memory(bytes));
    }
    assert!(["0", "-1G", "G", "8 gigs"].iter().all(|size| size.parse::<Memory>().is_err()));
    let refuse = |file| read_with(file, &options, &Roles::default(), None).unwrap_err().to_string();
    assert_says(&refuse(table("x,y", 10_000, |row| format!("1,{row}"))), &["memory", "100.0 KiB allowed"]);
    assert_says(&refuse(table("x,y", 50, |row| format!("{}{row},1", "long ".repeat(100)))), &["the text in"]);
    assert_says(
        &refuse(format!("x,y\n{}\"{}\",1\n", "a,1\n".repeat(50), "a".repeat(1 << 22))),
        &["long rows"],
    );
    assert_says(
        &refuse(table("x,y", 1000, |row| format!("c{},{row}", row % 100))),
        &["100 features after one-hot"],
    );
}
