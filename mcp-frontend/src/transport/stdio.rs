//! One client on standard input and output, a message a line.

use std::io;

use anyhow::Context;
use regex_lite::Regex;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::Receiver;

use super::load::Load;
use super::refusal::{Addressee, Refusal};
use super::session::{self, Outgoing, Session};
use crate::limits::MESSAGE_BYTES;
use crate::server::Frontend;

/// How much of each end of an oversized line is searched for its id.
const END_BYTES: usize = 512;
const KEPT_BUFFER_BYTES: usize = 64 << 10;

pub async fn serve(frontend: Frontend) -> anyhow::Result<()> {
    let (input, output) = rmcp::transport::stdio_pipes();
    let (session, outgoing, serving) = Session::open(frontend);
    let reading = tokio::spawn(read(BufReader::new(input), session));
    let writing = tokio::spawn(write(output, outgoing));
    tokio::try_join!(
        async { serving.await? },
        async { reading.await?.context("cannot read standard input") },
        async { writing.await?.context("cannot write to standard output") },
    )?;
    Ok(())
}

async fn read(mut input: impl AsyncBufRead + Unpin, session: Session) -> io::Result<()> {
    let (load, mut line) = (Load::default(), Vec::new());
    while (&mut input).take(MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).await? > 0 {
        let delivered = if line.len() > MESSAGE_BYTES && !line.ends_with(b"\n") {
            Err(Refusal::too_large().addressed(skip_rest(&mut input, &mut line).await?))
        } else if line.trim_ascii().is_empty() {
            Ok(())
        } else {
            session.deliver(&line, load.share(0)).await
        };
        // A client that leaves its refusals unread is not read from either.
        if let Some(answer) = delivered.err().as_ref().and_then(session::answer) {
            drop(session.outbox.send(answer).await);
        }
        line.clear();
        line.shrink_to(KEPT_BUFFER_BYTES);
    }
    Ok(())
}

/// Passes over what is left of an oversized line, and tells whose it was.
async fn skip_rest(input: &mut (impl AsyncBufRead + Unpin), line: &mut Vec<u8>) -> io::Result<Addressee> {
    let head = String::from_utf8_lossy(line.get(..END_BYTES).unwrap_or_default()).into_owned();
    loop {
        let read = (&mut *input).take(KEPT_BUFFER_BYTES as u64).read_until(b'\n', line).await?;
        line.drain(..line.len().saturating_sub(END_BYTES));
        if read == 0 || line.ends_with(b"\n") {
            return Ok(sender(&head, &String::from_utf8_lossy(line)));
        }
    }
}

/// Clients put the id before `params` or after it. Only members with plain text may lie between it and the line's end.
fn sender(head: &str, tail: &str) -> Addressee {
    const ID: &str = r#"\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*"#;
    const PLAIN: &str = r#"\s*"\w+"\s*:\s*"[^"\\]*"\s*"#;
    let ends = [(format!(r"^\s*\{{(?:{PLAIN},)*{ID},"), head), (format!(r",{ID}(?:,{PLAIN})*\}}\s*$"), tail)];
    let id = |(pattern, end): (String, &str)| {
        serde_json::from_str(Regex::new(&pattern).ok()?.captures(end)?.get(1)?.as_str()).ok()
    };
    ends.into_iter().find_map(id).map_or(Addressee::Unknown, Addressee::Request)
}

async fn write(mut output: impl AsyncWrite + Unpin, mut outgoing: Receiver<Outgoing>) -> io::Result<()> {
    while let Some(mut message) = outgoing.recv().await {
        message.text.push(b'\n');
        output.write_all(&message.text).await?;
        output.flush().await?;
    }
    Ok(())
}
