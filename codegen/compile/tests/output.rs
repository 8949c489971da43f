//! The writer of generated files.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use opsmith_compile::output::{File, Mode, sync};

fn files(list: &[(&str, &str)]) -> Vec<File> {
    list.iter().map(|&(path, text)| File { path: path.into(), text: text.into() }).collect()
}

fn folder_with(name: &str, list: &[(&str, &str)]) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("output").join(name);
    let _ = fs::remove_dir_all(&root);
    assert_eq!(sync(&root, &files(list), Mode::Write).unwrap().len(), list.len());
    root
}

#[test]
fn only_changed_files_are_written() {
    let root = folder_with("changed", &[("src/same.rs", "1"), ("src/edited.rs", "1")]);
    let same = root.join("src/same.rs");
    fs::File::open(&same).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

    let wanted = files(&[("src/same.rs", "1"), ("src/edited.rs", "2")]);
    assert_eq!(sync(&root, &wanted, Mode::Write).unwrap(), [root.join("src/edited.rs")]);
    assert_eq!(fs::read_to_string(root.join("src/edited.rs")).unwrap(), "2");
    assert_eq!(same.metadata().unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);
}

#[test]
fn stale_files_go_and_hand_written_ones_stay() {
    let root = folder_with("stale", &[("Cargo.toml", ""), ("src/old.rs", ""), ("src/lib.rs", "")]);
    let changed = sync(&root, &files(&[("src/lib.rs", "")]), Mode::Write).unwrap();
    assert_eq!(changed, [root.join("src/old.rs")]);
    assert!(!root.join("src/old.rs").exists());
    assert!(root.join("Cargo.toml").exists());
}

#[test]
fn a_check_finds_every_difference_and_changes_nothing() {
    let before = [("src/edited.rs", "1"), ("src/old.rs", "")];
    let root = folder_with("check", &before);
    let wanted = files(&[("src/edited.rs", "2"), ("python/new.py", "")]);
    let expected = ["src/old.rs", "src/edited.rs", "python/new.py"].map(|path| root.join(path));
    assert_eq!(sync(&root, &wanted, Mode::Check).unwrap(), expected);
    assert!(sync(&root, &files(&before), Mode::Check).unwrap().is_empty());
    assert!(!root.join("python").exists());
}
