//! Where a process's frames go: its own files, and the socket to `glowscope run`.
//!
//! The files are written from inside the program, so they do not depend on `glowscope run` outliving it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::protocol::{Message, NamedFile, Order, Settings, stamp};
use crate::stats::{FrameSink, FrameStats};
use crate::{Profiler, lock, warn};

/// Waking the reader for every frame would cost more than counting the frame does.
const SEND_EVERY: Duration = Duration::from_millis(50);
/// A program that dies young has had all its frames reported.
const FRAMES_SENT_AT_ONCE: u64 = 120;

struct Channel {
    /// `None` once `glowscope run` has gone.
    socket: Option<BufReader<UnixStream>>,
    unsent: Vec<u8>,
    /// The start of a line whose end has not come.
    partial: String,
    sent_at: Instant,
    frames: u64,
    has_sent_device: bool,
}

impl Channel {
    fn report(&mut self, report: &Message) {
        if self.socket.is_some() && serde_json::to_writer(&mut self.unsent, report).is_ok() {
            self.unsent.push(b'\n');
        }
    }

    fn send(&mut self) {
        let unsent = &self.unsent;
        self.socket.take_if(|socket| socket.get_mut().write_all(unsent).is_err());
        self.unsent.clear();
        self.sent_at = Instant::now();
    }

    /// The orders that have come, without waiting for any.
    fn receive(&mut self) -> Option<Vec<Order>> {
        let (socket, mut orders) = (self.socket.as_mut()?, Vec::new());
        socket.get_ref().set_nonblocking(true).ok()?;
        while socket.read_line(&mut self.partial).is_ok_and(|length| length > 0) {
            orders.extend(serde_json::from_str::<Order>(&std::mem::take(&mut self.partial)));
        }
        socket.get_ref().set_nonblocking(false).ok()?;
        Some(orders)
    }
}

impl FrameSink for Arc<Mutex<Channel>> {
    fn accept(&mut self, frame: &FrameStats) -> bool {
        let mut channel = lock(self);
        channel.report(&Message::Frame(frame.clone().into()));
        channel.frames += 1;
        if channel.frames <= FRAMES_SENT_AT_ONCE {
            channel.send();
        }
        channel.socket.is_some()
    }
}

pub struct Outputs {
    channel: Arc<Mutex<Channel>>,
    live: bool,
    process: u32,
}

impl Outputs {
    pub fn open(profiler: &Profiler, settings: &Settings) -> Self {
        let mut files = Vec::new();
        if let Some(named) = &settings.csv {
            let opened = claim(named, |path| profiler.write_csv(path).map(drop).map_err(io::Error::other));
            files.extend(opened.inspect_err(|error| warn(error)));
        }
        if let Some((named, options)) = &settings.trace {
            let opened = claim(named, |path| {
                profiler.record(path, options.clone()).map(drop).map_err(io::Error::other)
            });
            files.extend(opened.inspect_err(|error| warn(error)));
        }
        let socket = UnixStream::connect(&settings.socket).ok().map(BufReader::new);
        let mut channel = Channel {
            socket,
            unsent: Vec::new(),
            partial: String::new(),
            sent_at: Instant::now(),
            frames: 0,
            has_sent_device: false,
        };
        let name = std::env::current_exe()
            .ok()
            .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        let files = files.iter().map(|path| path.display().to_string()).collect();
        channel.report(&Message::Started { name: name.unwrap_or_default(), id: std::process::id(), files });
        channel.send();
        let channel = Arc::new(Mutex::new(channel));
        profiler.history().add_sink(Box::new(channel.clone()));
        Self { channel, live: settings.live, process: std::process::id() }
    }

    /// A forked child has copies of them, which it must leave alone.
    pub fn belong_to_this_process(&self) -> bool {
        self.process == std::process::id()
    }

    /// Sends the frames that have gathered, and takes any new setting.
    pub fn tend(&self, profiler: &Profiler) {
        let (is_due, has_sent_device) = {
            let channel = lock(&self.channel);
            (channel.sent_at.elapsed() >= SEND_EVERY, channel.has_sent_device)
        };
        if is_due || !has_sent_device {
            // Read first: a frame that ends on another thread locks the history, and then the channel.
            let device = profiler.device().filter(|_| !has_sent_device);
            let detail = Message::Detail(profiler.last_frame_detail());
            let findings = profiler.history().report.take().map(Message::Findings);
            let mut channel = lock(&self.channel);
            channel.has_sent_device |= device.is_some();
            device
                .map(Message::Device)
                .into_iter()
                .chain([detail])
                .chain(findings)
                .for_each(|report| channel.report(&report));
            channel.send();
            let orders = self.live.then(|| channel.receive()).flatten();
            drop(channel);
            for order in orders.into_iter().flatten() {
                match order {
                    Order::Optimize(optimize) => profiler.set_optimize(optimize),
                    Order::Analyze(frames) => profiler.analyze(frames),
                }
            }
        }
    }

    pub fn close(&self, profiler: &Profiler) {
        // A failure has been reported already.
        _ = profiler.exchange().finish_recording();
        let mut history = profiler.history();
        history.publish_before(u64::MAX);
        let unframed = Message::Unframed { calls: history.carried.0.calls, draws: history.carried.0.draws };
        let detail = Message::Detail(history.detail());
        drop(history);
        let mut channel = lock(&self.channel);
        channel.report(&detail);
        channel.report(&unframed);
        channel.send();
    }
}

/// Starts the named file if no other process of this run has, or else one with this process's id in its name.
/// `start` must write something to it.
fn claim(named: &NamedFile, start: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
    let path = PathBuf::from(&named.path);
    let failed = |error: io::Error| io::Error::other(format!("cannot write {}: {error}", path.display()));
    let file = File::options().append(true).create(true).open(&path).map_err(failed)?;
    // Held until the file has changed. A file system with no locks leaves only a very short race.
    _ = file.lock();
    if stamp(&path) == named.stamp || !file.metadata()?.is_file() {
        return start(&path).map(|()| path);
    }
    for repeat in 0.. {
        let mut extension = std::ffi::OsString::from(std::process::id().to_string() + &"_".repeat(repeat));
        path.extension().into_iter().for_each(|own| extension.extend([".".as_ref(), own]));
        let own = path.with_extension(extension);
        match File::create_new(&own) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return created.map_err(failed).and_then(|_| start(&own)).map(|()| own),
        }
    }
    unreachable!("some name is free")
}
