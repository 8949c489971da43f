use std::process::Command;

#[test]
fn the_program_finds_the_line_and_its_outliers() {
    let output = Command::new(env!("CARGO_BIN_EXE_rust-program")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    // The two misses are 40.4 and 28.2, and each costs 0.05 * (miss - 0.025).
    let expected = "y = 3.00 x + 2.00, with a loss of 3.43\noutliers: [10, 70]\n";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
}
