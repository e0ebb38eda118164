//! Development tasks: `cargo xtask --help`.

mod bench;
mod catalog;
mod dist;
#[cfg(test)]
mod docs;
mod dsh;
mod dsh_logs;
mod install;
mod interop;
mod postgres;
mod project;
mod screen_cases;
mod screen_strace;
mod stress;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development tasks for Countersign")]
enum Task {
    Catalog(catalog::Args),
    DshLogs(dsh_logs::Args),
    ScreenCases(screen_cases::Args),
    ScreenStrace(screen_strace::Args),
    Interop(interop::Args),
    Postgres(postgres::Args),
    Bench(bench::Args),
    Stress(stress::Args),
    #[command(hide = true)]
    BenchAgent,
    Dist(dist::Args),
    Install(install::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Catalog(args) => catalog::run(args),
        Task::DshLogs(args) => dsh_logs::run(args),
        Task::ScreenCases(args) => screen_cases::run(args),
        Task::ScreenStrace(args) => screen_strace::run(args),
        Task::Interop(args) => interop::run(args),
        Task::Postgres(args) => postgres::run(args),
        Task::Stress(args) => stress::run(args),
        Task::Dist(args) => dist::run(args),
        Task::Install(args) => install::run(args),
        Task::Bench(args) => bench::run(args),
        Task::BenchAgent => bench::proxy::agent::run(),
    }
}
