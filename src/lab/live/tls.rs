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
use crate::lab::plan::{HostName, TlsVersion};
use crate::lab::topology::Interface;

pub(crate) const PORT: u16 = 443;
/// The one application protocol that the client offers and the server accepts.
const ALPN: &[u8] = b"http/1.1";

#[allow(deprecated, reason = "ring has no post-quantum key exchange, and the lab logs its keys anyway")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Collects the server's secrets in memory, in the SSLKEYLOGFILE format.
#[derive(Debug, Default)]
struct MemoryKeyLog(Mutex<String>);

impl rustls::KeyLog for MemoryKeyLog {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        let hex = |bytes| data_encoding::HEXLOWER.encode(bytes);
        let _ = writeln!(self.0.lock(), "{label} {} {}", hex(client_random), hex(secret));
    }
}

/// A run's self-signed certificate. It makes the servers that present it and the clients that trust it.
pub(crate) struct TlsIdentity {
    /// The certificate for the user's own programs to trust.
    pub certificate_pem: String,
    certificate: CertificateDer<'static>,
    server_config: Arc<ServerConfig>,
    key_log: Arc<MemoryKeyLog>,
}

impl TlsIdentity {
    /// Makes a new key, and a certificate for all of the server's names and addresses.
    pub(crate) fn new(server: &Interface) -> anyhow::Result<TlsIdentity> {
        let mut names: Vec<_> = zone::server_names().into_iter().map(str::to_owned).collect();
        names.extend([server.ipv4.addr().to_string(), server.ipv6.addr().to_string()]);
        let mut params = rcgen::CertificateParams::new(names)?;
        params.distinguished_name.push(rcgen::DnType::CommonName, HostName::default().as_str());
        let key = rcgen::KeyPair::generate()?;
        let certificate = params.self_signed(&key)?;

        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let mut server_config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key)?;
        let key_log = Arc::new(MemoryKeyLog::default());
        server_config.key_log = key_log.clone();
        server_config.alpn_protocols = vec![ALPN.to_vec()];
        Ok(TlsIdentity {
            certificate_pem: certificate.pem(),
            certificate: certificate.into(),
            server_config: server_config.into(),
            key_log,
        })
    }

    /// The secrets of every connection that has been served so far, in the SSLKEYLOGFILE format.
    pub(crate) fn key_log(&self) -> String {
        self.key_log.0.lock().clone()
    }

    /// Serves HTTPS on `stream` until the client is done, and then sends close_notify.
    pub(crate) fn serve_connection(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut server = ServerConnection::new(self.server_config.clone()).map_err(io::Error::other)?;
        http::serve_connection(rustls::Stream::new(&mut server, &mut stream))?;
        server.send_close_notify();
        server.write_tls(&mut stream)?;
        Ok(())
    }

    /// Makes a client that trusts this certificate alone. It remembers no session, so its handshake is a full one.
    pub(crate) fn new_client(&self, version: TlsVersion, name: &HostName) -> io::Result<ClientConnection> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone()).map_err(io::Error::other)?;
        let version = match version {
            TlsVersion::V1_2 => &TLS12,
            TlsVersion::V1_3 => &TLS13,
        };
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

/// Runs the client's handshake to its end, and returns the version that was agreed on.
pub(crate) fn complete_handshake(
    client: &mut ClientConnection,
    mut stream: &TcpStream,
) -> io::Result<TlsVersion> {
    while client.is_handshaking() {
        client.complete_io(&mut stream)?;
    }
    match client.protocol_version() {
        Some(ProtocolVersion::TLSv1_2) => Ok(TlsVersion::V1_2),
        _ => Ok(TlsVersion::V1_3),
    }
}
