use std::process::Command;

use brine_testkit::{Output, executable};

fn demo(flags: &[&str]) -> (Output, tempfile::TempDir) {
    let scratch = tempfile::tempdir().unwrap();
    let output = Output::of(Command::new(executable()).arg("demo").args(flags).env("TMPDIR", scratch.path()));
    assert_eq!((output.code, output.stderr.as_str()), (0, ""), "{}", output.stdout);
    (output, scratch)
}

#[test]
fn the_demo_converges_and_leaves_nothing() {
    let (output, scratch) = demo(&[]);
    let (first, second) = output.stdout.split_once("That was the first run").unwrap();
    assert_eq!(first.matches("Succeeded: 5 (changed=5)").count(), 2, "{first}");
    assert_eq!(first.matches("Succeeded: 3 (changed=3)").count(), 1, "{first}");
    assert_eq!(
        (second.matches("Result: Clean").count(), second.contains("changed=")),
        (13, false),
        "{second}"
    );
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_kept_demo_works_by_its_own_instructions() {
    let (output, scratch) = demo(&["--keep"]);
    let advice = output.stdout.split_once("still up").unwrap().1;
    let script: Vec<_> = advice.lines().filter(|line| line.starts_with("    ")).collect();
    let followed = Output::of(Command::new("sh").arg("-c").arg(script.join("\n")));
    assert_eq!(followed.stdout.matches("True").count(), 3, "{followed:?}");
    assert!(followed.code == 0 && scratch.path().read_dir().unwrap().count() == 0, "{followed:?}");
}
