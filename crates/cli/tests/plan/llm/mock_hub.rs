//! A stand-in for the hub on loopback, which notes what it is asked.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Such as `GET /a/b/resolve/main/config.json`.
    pub line: String,
    pub authorization: Option<String>,
    /// The first byte and the last.
    pub range: Option<(usize, usize)>,
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<String>,
    pub body: Vec<u8>,
}

pub struct MockHub {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl MockHub {
    /// Where `answer` gives nothing, it hangs up.
    pub fn new(answer: impl Fn(&Request) -> Option<Reply> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = hub.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request = read(&stream);
                requests.lock().unwrap().push(request.clone());
                let Some(Reply { status, headers, body }) = answer(&request) else { continue };
                let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
                let head = format!(
                    "HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                // The client may hang up once it has what it wants. Under Wine the write can then block, which must not
                // hold up the next request.
                std::thread::spawn(move || stream.write_all(&[head.as_bytes(), &body].concat()));
            }
        });
        hub
    }

    pub fn with_files(files: Vec<(&'static str, Vec<u8>)>) -> Self {
        Self::new(move |request| Some(serve(&files, request)))
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// Answers as the hub does for a model with these files.
pub fn serve(files: &[(&str, Vec<u8>)], request: &Request) -> Reply {
    if request.line.contains("/api/models/") {
        let siblings: Vec<_> = files.iter().map(|(name, _)| json!({"rfilename": name})).collect();
        return Reply {
            status: 200,
            headers: vec![],
            body: json!({"sha": "0a", "siblings": siblings}).to_string().into(),
        };
    }
    let Some((_, content)) = files.iter().find(|(name, _)| request.line.ends_with(&format!("/{name}"))) else {
        return refusal(404, "EntryNotFound");
    };
    match request.range {
        None => Reply { status: 200, headers: vec![], body: content.clone() },
        Some((first, _)) if first >= content.len() => refusal(416, ""),
        Some((first, last)) => {
            let last = last.min(content.len() - 1);
            let headers = vec![format!("Content-Range: bytes {first}-{last}/{}", content.len())];
            Reply { status: 206, headers, body: content[first..=last].into() }
        }
    }
}

pub fn refusal(status: u16, code: &str) -> Reply {
    Reply { status, headers: vec![format!("X-Error-Code: {code}")], body: vec![] }
}

fn read(stream: &TcpStream) -> Request {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = lines.next().unwrap_or_default().trim_end_matches(" HTTP/1.1").into();
    let mut request = Request { line, ..Request::default() };
    for header in lines {
        let (name, value) = header.split_once(": ").unwrap_or_default();
        match name.to_lowercase().as_str() {
            "authorization" => request.authorization = Some(value.into()),
            "range" => {
                let (first, last) = value.trim_start_matches("bytes=").split_once('-').unwrap();
                request.range = Some((first.parse().unwrap(), last.parse().unwrap()));
            }
            _ => {}
        }
    }
    request
}
