//! The layers of the library import only those above them in `src/lib.rs`.

use std::path::{Path, PathBuf};

use regex::Regex;

fn source_files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries
            .flat_map(|entry| source_files(&entry.unwrap().path()))
            .collect(),
        Err(_) => Vec::from_iter(Some(path.with_extension("rs")).filter(|file| file.is_file())),
    }
}

#[test]
fn imports_point_up_the_list_of_layers() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let layers: Vec<&str> = declaration
        .captures_iter(&root)
        .map(|found| found.extract::<1>().1[0])
        .collect();
    let import = Regex::new(r"\bcrate::(\w+|\{[^}]*)").unwrap();
    let mut imports = 0;
    for (place, layer) in layers.iter().enumerate() {
        for file in source_files(&source.join(layer)) {
            let text = std::fs::read_to_string(&file).unwrap();
            // A comment may link to anything.
            for line in text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
            {
                for found in import.captures_iter(line) {
                    let mut names = found[1].split(['{', ',', ' ']);
                    let below = names.find(|name| layers[place + 1..].contains(name));
                    assert_eq!(below, None, "{} imports a layer below it", file.display());
                    imports += 1;
                }
            }
        }
    }
    assert!(layers.len() > 10 && imports > 500);
}
