//! A window over the workspace. Tools and keys live in the Node sidecar, and the page is granted no Tauri commands.
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::{env, error::Error, thread};
use tauri::webview::NewWindowResponse;
use tauri::{Url, WebviewUrl, WebviewWindowBuilder};

const IN_CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packages/cli/dist/bin.js");

/// Starts the workspace on a free port and reads the sign-in link that it prints.
fn start_sidecar() -> Result<(Child, Url), Box<dyn Error>> {
    let mut child = Command::new("node")
        .arg(env::var_os("TURNWISE_BIN").unwrap_or(IN_CHECKOUT.into()))
        .args(["--port", "0", "--no-open", "--sidecar"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| format!("Node did not start ({error}). Put Node 22.13 or later on PATH."))?;
    let mut lines = BufReader::new(child.stdout.take().ok_or("The sidecar has no output.")?).lines();
    let line = lines.next().ok_or("The workspace did not start. Run `npm run build` first.")??;
    thread::spawn(move || lines.count());
    Ok((child, line.rsplit(' ').next().unwrap_or_default().parse()?))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut sidecar, link) = start_sidecar()?;
    tauri::Builder::default()
        .setup(move |app| {
            let origin = link.origin();
            WebviewWindowBuilder::new(app, "main", WebviewUrl::External(link))
                .title("Turnwise")
                .inner_size(1280.0, 820.0)
                .on_navigation(move |url| url.origin() == origin)
                .on_new_window(|url, _| {
                    if matches!(url.scheme(), "http" | "https" | "mailto") {
                        let _ = open::that_detached(url.as_str());
                    }
                    NewWindowResponse::Deny
                })
                // The page takes dropped files itself.
                .disable_drag_drop_handler()
                .build()?;
            Ok(())
        })
        .build(tauri::generate_context!())?
        .run_return(|_, _| {});
    // Waiting closes the sidecar's input, which tells it to stop. So does this process's death.
    sidecar.wait()?;
    Ok(())
}
