//! TLS over a buffered socket.
//!
//! rustls reads 4 KB at a time, so without a buffer it would spend more on system calls than on
//! decrypting.

use tokio::io::BufReader;
use tokio_postgres::Socket;
use tokio_postgres::tls::{MakeTlsConnect, TlsConnect};

const BUFFER_BYTES: usize = 256 << 10;

/// Wraps a TLS connector, so that it reads its socket through a buffer.
#[derive(Clone)]
pub struct Buffered<T>(pub T);

impl<T: MakeTlsConnect<BufReader<Socket>>> MakeTlsConnect<Socket> for Buffered<T> {
    type Stream = T::Stream;
    type TlsConnect = Buffered<T::TlsConnect>;
    type Error = T::Error;

    fn make_tls_connect(&mut self, domain: &str) -> Result<Self::TlsConnect, T::Error> {
        self.0.make_tls_connect(domain).map(Buffered)
    }
}

impl<T: TlsConnect<BufReader<Socket>>> TlsConnect<Socket> for Buffered<T> {
    type Stream = T::Stream;
    type Error = T::Error;
    type Future = T::Future;

    fn connect(self, socket: Socket) -> T::Future {
        self.0
            .connect(BufReader::with_capacity(BUFFER_BYTES, socket))
    }
}
