//! HTTPS with a certificate made for one run, whose private key never leaves memory.

use std::fmt::Write;
use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName};
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, ClientConnection, ProtocolVersion, RootCertStore, ServerConfig, ServerConnection,
};

use super::{http, zone};
use crate::lab::Host;
use crate::lab::plan::{Name, TlsVersion};

pub const PORT: u16 = 443;
const ALPN: &[u8] = b"http/1.1";

#[allow(deprecated, reason = "ring has no post-quantum key exchange, and the lab logs its keys anyway")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

#[derive(Debug, Default)]
struct KeyLog(Mutex<String>);

impl rustls::KeyLog for KeyLog {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        let hex = |bytes| data_encoding::HEXLOWER.encode(bytes);
        let _ = writeln!(self.0.lock(), "{label} {} {}", hex(client_random), hex(secret));
    }
}

pub struct Identity {
    pub certificate_pem: String,
    certificate: CertificateDer<'static>,
    server: Arc<ServerConfig>,
    key_log: Arc<KeyLog>,
}

impl Identity {
    pub fn new() -> anyhow::Result<Identity> {
        let mut names: Vec<_> = zone::web_names().into_iter().map(str::to_owned).collect();
        names.extend([Host::Server.ipv4().to_string(), Host::Server.ipv6().to_string()]);
        let mut subject = rcgen::CertificateParams::new(names)?;
        subject.distinguished_name.push(rcgen::DnType::CommonName, Name::default().as_str());
        let key = rcgen::KeyPair::generate()?;
        let certificate = subject.self_signed(&key)?;

        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let mut server = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key)?;
        let key_log = Arc::new(KeyLog::default());
        (server.key_log, server.alpn_protocols) = (key_log.clone(), vec![ALPN.to_vec()]);
        Ok(Identity {
            certificate_pem: certificate.pem(),
            certificate: certificate.into(),
            server: server.into(),
            key_log,
        })
    }

    pub fn key_log(&self) -> String {
        self.key_log.0.lock().clone()
    }

    pub fn converse(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut server = ServerConnection::new(self.server.clone()).map_err(io::Error::other)?;
        http::converse(rustls::Stream::new(&mut server, &mut stream))?;
        server.send_close_notify();
        server.write_tls(&mut stream).map(drop)
    }

    /// A client that trusts this certificate alone. It remembers no session, so its handshake is a full one.
    pub fn client(&self, version: TlsVersion, name: &Name) -> io::Result<ClientConnection> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone()).map_err(io::Error::other)?;
        let version = if version == TlsVersion::V1_2 { &TLS12 } else { &TLS13 };
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[version])
            .map_err(io::Error::other)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![ALPN.to_vec()];
        let name = ServerName::try_from(name.as_str().to_owned()).map_err(io::Error::other)?;
        ClientConnection::new(config.into(), name).map_err(io::Error::other)
    }
}

pub fn shake_hands(client: &mut ClientConnection, mut stream: &TcpStream) -> io::Result<TlsVersion> {
    while client.is_handshaking() {
        client.complete_io(&mut stream)?;
    }
    Ok(if client.protocol_version() == Some(ProtocolVersion::TLSv1_2) {
        TlsVersion::V1_2
    } else {
        TlsVersion::V1_3
    })
}
