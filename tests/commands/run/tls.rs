//! Whole runs over TLS: on each transport, straight and through a proxy that speaks TLS itself.

use std::sync::Arc;

use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};
use tokio_rustls::TlsAcceptor;
use url::Url;

use super::save;
use crate::common::{Ended, Listening, mcp_conform};

/// Ends TLS, and passes the bytes on to `port`. A proxy first takes a CONNECT. Returns its own port.
fn relay(runtime: &Runtime, acceptor: TlsAcceptor, port: u16, is_proxy: bool) -> u16 {
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let own = listener.local_addr().unwrap().port();
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).unwrap();
            let accepting = acceptor.accept(socket);
            tokio::spawn(async move {
                let mut client = BufReader::new(accepting.await?);
                let mut head = String::new();
                while is_proxy && !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
                if is_proxy {
                    assert!(head.starts_with("CONNECT mcp.test:443 "), "{head}");
                    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                }
                let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
                server.set_nodelay(true)?;
                copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    own
}

#[test]
fn every_transport_is_tested_over_tls_with_or_without_a_proxy() {
    let (runtime, folder) = (Runtime::new().unwrap(), tempfile::tempdir().unwrap());
    let signed = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned(), "mcp.test".to_owned()]).unwrap();
    let trusted = save(folder.path(), "ca.pem", &signed.cert.pem());
    let key = PrivateKeyDer::Pkcs8(signed.signing_key.serialize_der().into());
    #[expect(deprecated, reason = "the provider that the client uses")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![signed.cert.der().clone()], key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    for (transport, scheme, path) in [("ws", "wss", "mcp"), ("http", "https", "mcp"), ("sse", "https", "sse")]
    {
        let server = Listening::start(transport, &[]);
        let secured =
            relay(&runtime, acceptor.clone(), Url::parse(&server.url).unwrap().port().unwrap(), false);
        let proxy = format!("https://127.0.0.1:{}", relay(&runtime, acceptor.clone(), secured, true));
        for host in [format!("127.0.0.1:{secured}"), "mcp.test".to_owned()] {
            let url = format!("{scheme}://{host}/{path}");
            for mode in ["run --case=tools/list", "bench --warmup=0 --duration=0.2"] {
                let mut command = mcp_conform();
                command.args(mode.split(' ')).args(["--json", "--url", &url, "--ca-cert", &trusted]);
                for name in ["HTTPS_PROXY", "https_proxy"] {
                    command.env(name, &proxy);
                }
                let ended: Ended =
                    command.env_remove("NO_PROXY").env_remove("no_proxy").output().unwrap().into();
                assert_eq!(ended.code, 0, "{mode} {url}: {}", ended.stdout);
                assert_eq!(ended.json()["target"]["transport"], transport);
            }
        }
    }
}
