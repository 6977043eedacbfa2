use std::process::ExitCode;

fn main() -> ExitCode {
    match odoo_firewall_mcp::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
