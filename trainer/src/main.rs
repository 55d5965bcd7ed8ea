#[global_allocator]
static ALLOCATOR: engine::Allocator = engine::Allocator;

fn main() -> std::process::ExitCode {
    engine::keep_freed_pages();
    trainer::main()
}
