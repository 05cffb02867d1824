//! Every config of every folder in `testpacks/` is a named test, whose report is a snapshot.

use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Arguments, Trial};

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
}

fn trial(pack: PathBuf, config: PathBuf) -> Trial {
    let stem = |path: &Path| path.file_stem().unwrap().to_string_lossy().into_owned();
    let (name, sound) = (
        format!("{}-{}", stem(&pack), stem(&config)),
        stem(&config) == "reconcile",
    );
    Trial::test(name.clone(), move || {
        let output = Command::new(env!("CARGO_BIN_EXE_testpack"))
            .arg("check")
            .arg(&pack)
            .arg("--config")
            .arg(&config)
            .output()?;
        // A pack's `reconcile.toml` catches everything. Any other config is there to show a blind spot.
        assert_eq!(
            output.status.code(),
            Some(i32::from(!sound)),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, String::from_utf8_lossy(&output.stdout));
        });
        Ok(())
    })
}

fn main() {
    let mut trials = Vec::new();
    for pack in entries(Path::new("testpacks")) {
        let configs: Vec<_> = entries(&pack)
            .into_iter()
            .filter(|path| {
                path.extension() == Some("toml".as_ref()) && !path.ends_with("pack.toml")
            })
            .collect();
        assert!(
            configs.contains(&pack.join("reconcile.toml")),
            "{} has no reconcile.toml",
            pack.display()
        );
        trials.extend(
            configs
                .into_iter()
                .map(|config| trial(pack.clone(), config)),
        );
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
