//! Lets the programs find DuckDB's prebuilt library with no environment set.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_FEATURE_BUNDLED").is_some() {
        return;
    }
    let origin = if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("macos") {
        "@loader_path"
    } else {
        "$ORIGIN"
    };
    // From an installed bin/, from target/PROFILE/, and from target/PROFILE/deps/ for tests.
    for folder in ["../lib/proofload", "../duckdb", "../../duckdb", "deps", "."] {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{origin}/{folder}");
    }
}
