//! Just enough HTTP for a scrape: one GET on each connection, with every resource bounded.
//!
//! Each client has a thread, so a slow one delays only itself. When there are too many, the oldest that is not being
//! answered is dropped, so idle connections cannot keep a new one out either.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

const MOST_CLIENTS: usize = 128;
const LONGEST_REQUEST: u64 = 16 * 1024;
/// For the whole of a request, and again for the whole of its answer.
const TIME_ALLOWED: Duration = Duration::from_secs(10);
const STACK_BYTES: usize = 256 * 1024;

pub struct Response {
    pub status: &'static str,
    pub content_type: &'static str,
    pub body: String,
}

impl Response {
    pub fn plain(status: &'static str, message: &str) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: format!("{message}\n") }
    }
}

struct Client {
    stream: TcpStream,
    has_asked: AtomicBool,
}

/// Answers requests for ever. `respond` gets each one's path.
pub fn serve(listener: &TcpListener, respond: impl Fn(&str) -> Response + Send + Sync + 'static) -> ! {
    let respond = Arc::new(respond);
    let mut clients: VecDeque<Weak<Client>> = VecDeque::new();
    loop {
        let accepted = listener.accept();
        clients.retain(|client| client.strong_count() > 0);
        let Ok((stream, _)) = accepted else {
            // Out of file descriptors, most likely.
            drop_oldest(&mut clients);
            thread::sleep(Duration::from_millis(10));
            continue;
        };
        if clients.len() >= MOST_CLIENTS {
            drop_oldest(&mut clients);
        }
        let client = Arc::new(Client { stream, has_asked: AtomicBool::new(false) });
        let (watched, respond) = (Arc::downgrade(&client), Arc::clone(&respond));
        // A client that goes away is no error of the server's.
        match thread::Builder::new().stack_size(STACK_BYTES).spawn(move || drop(answer(&client, &*respond))) {
            Ok(_) => clients.push_back(watched),
            Err(_) => drop_oldest(&mut clients),
        }
    }
}

fn drop_oldest(clients: &mut VecDeque<Weak<Client>>) {
    let is_idle =
        |client: &Weak<Client>| client.upgrade().is_some_and(|client| !client.has_asked.load(Ordering::Relaxed));
    if let Some(client) =
        clients.remove(clients.iter().position(is_idle).unwrap_or(0)).and_then(|client| client.upgrade())
    {
        let _ = client.stream.shutdown(Shutdown::Both);
    }
}

fn answer(client: &Client, respond: &impl Fn(&str) -> Response) -> io::Result<()> {
    let request = request_line(Timed::new(&client.stream))?;
    client.has_asked.store(true, Ordering::Relaxed);
    let words: Option<Vec<&str>> = request.as_deref().map(|line| line.split_whitespace().collect());
    let Response { status, content_type, body } = match words.as_deref() {
        Some(["GET" | "HEAD", target, version]) if version.starts_with("HTTP/1.") => {
            respond(target.split('?').next().unwrap_or(target))
        }
        Some([_, _, version]) if version.starts_with("HTTP/1.") => Response::plain("405 Method Not Allowed", "use GET"),
        Some(_) => Response::plain("400 Bad Request", "this is a plain HTTP/1 server"),
        None => Response::plain("431 Request Header Fields Too Large", "a request may have up to 16 KiB"),
    };
    let length = body.len();
    let body = if request.is_some_and(|line| line.starts_with("HEAD ")) { "" } else { &body };
    let mut stream = Timed::new(&client.stream);
    stream.write_all(
        format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\nAllow: GET, HEAD\r\n\
             Connection: close\r\n\r\n{body}"
        )
        .as_bytes(),
    )?;
    client.has_asked.store(false, Ordering::Relaxed);
    // Closing with bytes unread would reset the connection, and the client could lose the answer.
    client.stream.shutdown(Shutdown::Write)?;
    io::copy(&mut stream.take(64 * LONGEST_REQUEST), &mut io::sink()).map(drop)
}

/// Reads to the end of the headers, none of which matter here. `None` if they are too long.
fn request_line(stream: impl Read) -> io::Result<Option<String>> {
    let mut reader = BufReader::new(stream).take(LONGEST_REQUEST);
    let mut first = None;
    loop {
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return if reader.limit() == 0 { Ok(None) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
        }
        match (line.trim_ascii().is_empty(), &first) {
            (true, Some(_)) => return Ok(first),
            (false, None) => first = Some(String::from_utf8_lossy(&line).into()),
            _ => {}
        }
    }
}

/// A stream with one deadline for all its calls. A timeout on each would let a client drip bytes for ever.
struct Timed<'a> {
    stream: &'a TcpStream,
    deadline: Instant,
}

impl<'a> Timed<'a> {
    fn new(stream: &'a TcpStream) -> Self {
        Self { stream, deadline: Instant::now() + TIME_ALLOWED }
    }

    /// Zero, once the time is up, is refused as a timeout, which ends the exchange.
    fn left(&self) -> Option<Duration> {
        Some(self.deadline.saturating_duration_since(Instant::now()))
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.left())?;
        self.stream.read(buffer)
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(self.left())?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
