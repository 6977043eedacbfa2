//! Sits before PostgreSQL, and leaves chosen connections open but silent.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::place::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lose {
    Request,
    Reply,
}

type Fault = Arc<Mutex<Option<(&'static str, Lose)>>>;

pub struct Relay {
    pub url: String,
    fault: Fault,
}

impl Relay {
    pub async fn before(place: &Place) -> Self {
        let (listener, fault) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Fault::default());
        let mut url = url::Url::parse(&place.location).unwrap();
        let server = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.query_pairs_mut().append_pair("sslmode", "disable");
        let relay = Self { url: url.into(), fault: fault.clone() };
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass_on(client, TcpStream::connect(&server).await.unwrap(), fault.clone()));
            }
        });
        relay
    }

    pub async fn open(&self, stream: Option<Stream>) -> Store {
        Store::open(&self.url, Options { access: Access::Create, audit_key: None, stream }).await.unwrap()
    }

    /// The next connection whose client says `trigger` falls silent.
    pub fn silence(&self, trigger: &'static str, lose: Lose) {
        *self.fault.lock().unwrap() = Some((trigger, lose));
    }

    pub async fn wait_for_silence(&self) {
        wait_until("a connection is silent", async || self.fault.lock().unwrap().is_none()).await;
    }
}

async fn pass_on(mut client: TcpStream, mut server: TcpStream, fault: Fault) -> std::io::Result<()> {
    let (mut request, mut reply) = (vec![0; 65536], vec![0; 65536]);
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let sent = &request[..length?];
                let text = String::from_utf8_lossy(sent);
                let lose = fault.lock().unwrap().take_if(|(trigger, _)| text.contains(*trigger)).map(|(_, lose)| lose);
                if lose != Some(Lose::Request) {
                    server.write_all(sent).await?;
                }
                if lose.is_some() {
                    std::future::pending::<()>().await;
                }
                if sent.is_empty() {
                    return Ok(());
                }
            }
            length = server.read(&mut reply) => match length? {
                0 => return Ok(()),
                length => client.write_all(&reply[..length]).await?,
            }
        }
    }
}
