//! Carries the protocol between a driver's socket and a [`HarnessEnd`].
//!
//! It runs on the scenario's thread, so that the virtual clock knows of every line under way.

use std::cell::RefCell;
use std::io::{self, Cursor};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, WriteHalf};
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::driver_protocol::{Command, DriverEnd, HarnessEnd, LINE_LIMIT, Referee, Report, link};
use crate::host::{Context, EnvError};
use crate::net::{Stream, send_at_once};

/// One that has got as far as its first line. It can move to another runtime.
pub struct Conversation {
    socket: std::net::TcpStream,
    referee: Referee,
    /// What arrived together with the first line.
    unread: Vec<u8>,
}

impl Conversation {
    /// Also returns the first report, unless the driver closed its connection.
    pub(super) async fn begin(socket: TcpStream) -> io::Result<(Self, Option<Report>)> {
        send_at_once(&socket)?;
        let (mut input, referee) = (BufReader::new(socket), RefCell::default());
        let first = next_report(&mut input, &referee).await;
        let unread = input.buffer().to_vec();
        let socket = input.into_inner().into_std()?;
        Ok((Self { socket, referee: referee.into_inner(), unread }, first))
    }

    /// The rest goes on for as long as the future is polled, until both sides have closed.
    ///
    /// If the driver breaks the protocol, the last report is `Broken`. If the reports end without
    /// one, the process has ended or is about to.
    pub fn carry_on(
        self,
        wrap: &dyn Fn(TcpStream) -> Stream,
    ) -> Result<(HarnessEnd, impl Future<Output = ()> + use<>), EnvError> {
        let socket = TcpStream::from_std(self.socket).context("cannot talk to the driver")?;
        let (input, output) = tokio::io::split(wrap(socket));
        let (harness, DriverEnd { commands, reports }) = link();
        let mut input = BufReader::new(Cursor::new(self.unread).chain(input));
        let talk = async move {
            let referee = &RefCell::new(self.referee);
            let read = async move {
                while let Some(report) = next_report(&mut input, referee).await {
                    let last = matches!(report, Report::Broken { .. });
                    if reports.send(report).is_err() || last {
                        return;
                    }
                }
            };
            futures_util::future::join(read, write_commands(output, referee, commands)).await;
        };
        Ok((harness, talk))
    }
}

async fn next_report(
    input: &mut (impl AsyncBufRead + Unpin),
    referee: &RefCell<Referee>,
) -> Option<Report> {
    loop {
        let mut line = Vec::new();
        input.take(LINE_LIMIT as u64 + 1).read_until(b'\n', &mut line).await.ok()?;
        // Half a line is what a crash leaves, so it is not the driver's fault.
        if !line.ends_with(b"\n") && line.len() <= LINE_LIMIT {
            return None;
        }
        if let Some(report) = referee.borrow_mut().hear(&line) {
            return Some(report);
        }
    }
}

async fn write_commands(
    mut output: WriteHalf<Stream>,
    referee: &RefCell<Referee>,
    mut commands: UnboundedReceiver<Command>,
) {
    while let Some(command) = commands.recv().await {
        referee.borrow_mut().note(&command);
        let Ok(mut line) = serde_json::to_vec(&command) else { break };
        line.push(b'\n');
        if output.write_all(&line).await.is_err() {
            break;
        }
    }
    let _ = output.shutdown().await;
}
