//! `cargo bench`. See `docs/performance.md`.

fn main() -> anyhow::Result<()> {
    burn_losses_benches::run(&clap::Parser::parse(), &mut std::io::stdout())
}
