use clap::Parser;

/// librdkafka allocates each message on one thread and frees it on another, which the system's
/// allocator does slowly. This one replaces it for C code too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    penstock::Cli::parse().execute()
}
