//! The ways in which a request ends without a whole response.

use std::io;

use crate::{spec::wire::ExchangeEnd, transport::lines::DecodeError};

/// Its text never holds a header value, a password or a query.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the host name is unknown")]
    UnknownHost,
    #[error("the connection was refused")]
    Refused,
    #[error("its certificate is not trusted: {0}")]
    Certificate(String),
    #[error("it does not speak TLS")]
    NotTls,
    #[error("the TLS handshake failed: {0}")]
    Tls(String),
    #[error("it speaks TLS, not plain HTTP")]
    WantsTls,
    #[error("the proxy {proxy} failed: {cause}")]
    Proxy { proxy: String, cause: String },
    #[error("the server closed the connection without an answer")]
    NoAnswer,
    #[error("the server closed the connection in the middle of its response")]
    CutOff,
    #[error("the response is not valid HTTP/1.1: {0}")]
    Malformed(String),
    #[error("a message passed the size limit")]
    Oversize,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Failure {
    pub(in crate::transport) fn malformed(cause: impl ToString) -> Self {
        Self::Malformed(cause.to_string())
    }
}

impl From<DecodeError> for Failure {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Oversize => Self::Oversize,
            DecodeError::Io(error) => Self::Io(error),
        }
    }
}

impl From<Failure> for ExchangeEnd {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NoAnswer => Self::HungUp,
            other => Self::Broken(other.to_string()),
        }
    }
}
