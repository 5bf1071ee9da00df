//! The server's side of TLS 1.2 and 1.3.

use std::path::Path;
use std::pin::Pin;

use brine_value::{Error, Result};
use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslAcceptor, SslMethod};
use openssl::x509::X509;
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

pub struct Tls(SslAcceptor);

impl Tls {
    /// All are PEM files. Intermediate certificates may follow the first, or be in `chain`.
    pub fn new(certificate: &Path, key: &Path, chain: Option<&Path>) -> Result<Self> {
        let read = |path: &Path| std::fs::read(path).map_err(|error| Error::io(&error, path));
        let unfit = |path: &Path, what: &str| Error::value_error(format!("{} {what}", path.display()));
        let mut certificates = Vec::new();
        for path in [certificate].into_iter().chain(chain) {
            let found = X509::stack_from_pem(&read(path)?).ok().filter(|found| !found.is_empty());
            certificates.extend(found.ok_or_else(|| unfit(path, "holds no certificate"))?);
        }
        // Given a passphrase, OpenSSL does not ask the terminal for one.
        let private = PKey::private_key_from_pem_passphrase(&read(key)?, b"")
            .map_err(|_| unfit(key, "holds no private key, or one with a passphrase"))?;
        let built = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).and_then(|mut builder| {
            let mut certificates = certificates.into_iter();
            certificates.next().map_or(Ok(()), |own| builder.set_certificate(&own))?;
            certificates.try_for_each(|issuer| builder.add_extra_chain_cert(issuer))?;
            builder.set_private_key(&private)?;
            builder.check_private_key().map(|()| builder.build())
        });
        built
            .map(Self)
            .map_err(|error| unfit(certificate, &format!("cannot be used with {}: {error}", key.display())))
    }

    pub(crate) async fn accept(&self, stream: TcpStream) -> Option<SslStream<TcpStream>> {
        let mut stream = SslStream::new(Ssl::new(self.0.context()).ok()?, stream).ok()?;
        Pin::new(&mut stream).accept().await.ok().map(|()| stream)
    }
}
