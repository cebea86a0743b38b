//! Hears from each process that uses GL.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};

use super::summary::Summary;
use crate::preload::protocol::{Message, Order};
use crate::stats::Optimize;
use crate::{Profiler, lock};

struct Connection {
    socket: UnixStream,
    reader: JoinHandle<Summary>,
}

/// What the connections' threads share.
struct Shared {
    connections: Mutex<Vec<Connection>>,
    /// Mirrors the frames of one process, for the panel.
    profiler: Profiler,
    /// The connection that is mirrored: the first to end a frame, until it closes.
    mirrored: Mutex<Option<usize>>,
    is_over: AtomicBool,
}

pub struct Listener {
    shared: Arc<Shared>,
    path: PathBuf,
    acceptor: JoinHandle<()>,
}

impl Listener {
    /// `path` must be in a directory that only the user can enter.
    pub fn start(path: &Path, optimize: Optimize) -> Result<Self> {
        let socket =
            UnixListener::bind(path).with_context(|| format!("cannot listen on {}", path.display()))?;
        let shared = Arc::new(Shared {
            connections: Mutex::default(),
            profiler: Profiler::new(),
            mirrored: Mutex::default(),
            is_over: false.into(),
        });
        shared.profiler.set_optimize(optimize);
        let acceptor = thread::spawn({
            let shared = shared.clone();
            move || {
                for (number, connection) in socket.incoming().map_while(Result::ok).enumerate() {
                    shared.accept(number, connection);
                    // Once the run is over, only those that are waiting already are taken.
                    _ = socket.set_nonblocking(shared.is_over.load(Ordering::SeqCst));
                }
            }
        });
        Ok(Self { shared, path: path.into(), acceptor })
    }

    pub fn profiler(&self) -> &Profiler {
        &self.shared.profiler
    }

    /// Tells every process.
    pub fn send(&self, order: Order) {
        lock(&self.shared.connections).iter().for_each(|connection| tell(&connection.socket, order));
    }

    /// Reads all that has been sent, without waiting for processes that the program has left behind.
    pub fn finish(self) -> Vec<Summary> {
        self.shared.is_over.store(true, Ordering::SeqCst);
        // A last connection wakes the acceptor.
        if UnixStream::connect(&self.path).is_ok() {
            _ = self.acceptor.join();
        }
        let connections = std::mem::take(&mut *lock(&self.shared.connections));
        let summaries = connections.into_iter().filter_map(|connection| {
            _ = connection.socket.shutdown(Shutdown::Read);
            connection.reader.join().ok()
        });
        summaries.filter(Summary::has_started).collect()
    }
}

/// A process that has ended cannot be told, and need not be.
fn tell(mut socket: &UnixStream, order: Order) {
    _ = socket.write_all(format!("{}\n", serde_json::json!(order)).as_bytes());
}

impl Shared {
    fn accept(self: &Arc<Self>, number: usize, socket: UnixStream) {
        let (shared, Ok(reading)) = (self.clone(), socket.try_clone()) else { return };
        tell(&socket, Order::Optimize(self.profiler.optimize()));
        let reader = thread::spawn(move || shared.read(number, reading));
        lock(&self.connections).push(Connection { socket, reader });
    }

    fn read(&self, number: usize, socket: UnixStream) -> Summary {
        let mut summary = Summary::default();
        // A process that is killed may leave half a line.
        for report in BufReader::new(socket).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
        {
            summary.add(&report);
            match report {
                Message::Frame(frame) if *lock(&self.mirrored).get_or_insert(number) == number => {
                    self.profiler.history().mirror(*frame)
                }
                Message::Detail(detail) if *lock(&self.mirrored) == Some(number) => {
                    self.profiler.history().mirrored_detail = Some(detail)
                }
                Message::Findings(report) if *lock(&self.mirrored) == Some(number) => {
                    self.profiler.history().report = Some(report)
                }
                _ => {}
            }
        }
        lock(&self.mirrored).take_if(|mirrored| *mirrored == number);
        summary
    }
}
