fn main() -> std::process::ExitCode {
    proofload::cli::reconcile::main()
}
