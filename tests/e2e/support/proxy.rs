//! A proxy for PostgreSQL that can cut a connection at its COMMIT, or stop answering.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// The server never sees the COMMIT.
    Before,
    /// The server commits, and the client never hears.
    After,
    /// The client gives up, and the server commits a second later.
    Late,
}

#[derive(Default)]
struct Switches {
    cut: Mutex<Option<Cut>>,
    silent: AtomicBool,
}

pub struct Proxy {
    pub url: String,
    switches: Arc<Switches>,
}

impl Proxy {
    pub fn before(url: &str) -> Self {
        let server = url.split_once('@').unwrap().1.split_once('/').unwrap().0.to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}?sslmode=disable", url.replace(&server, &listener.local_addr().unwrap().to_string()));
        let switches = Arc::<Switches>::default();
        let shared = switches.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&server) else { continue };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, switches) = (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    std::thread::spawn(move || forward(from, to, &switches));
                }
            }
        });
        Self { url, switches }
    }

    /// Cuts the next connection that commits a loading transaction.
    pub fn arm(&self, cut: Cut) {
        *self.switches.cut.lock() = Some(cut);
    }

    pub fn has_cut(&self) -> bool {
        self.switches.cut.lock().is_none()
    }

    pub fn silence(&self, silent: bool) {
        self.switches.silent.store(silent, Ordering::SeqCst);
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, switches: &Switches) {
    to.set_nodelay(true).ok();
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..length];
        while switches.silent.load(Ordering::SeqCst) {
            std::thread::sleep(Duration::from_millis(20));
        }
        if let Some(cut) = bytes.ends_with(b"; COMMIT\0").then(|| switches.cut.lock().take()).flatten() {
            from.shutdown(Shutdown::Both).ok();
            std::thread::sleep(Duration::from_secs((cut == Cut::Late).into()));
            if cut != Cut::Before {
                to.write_all(bytes).ok();
                std::thread::sleep(Duration::from_millis(200));
            }
            break;
        }
        if to.write_all(bytes).is_err() {
            break;
        }
    }
    to.shutdown(Shutdown::Both).ok();
}
