/// The system's allocator hands the pages of each batch back, and then has to fault them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    proofload::cli::reconcile::main()
}
