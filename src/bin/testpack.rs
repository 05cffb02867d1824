fn main() -> std::process::ExitCode {
    proofload::cli::testpack::main()
}
