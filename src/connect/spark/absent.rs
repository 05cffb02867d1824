//! The stand-in for `session.rs` in a build without the `spark` feature.

use std::convert::Infallible;

use arrow::array::RecordBatch;

use super::Source;
use crate::base::{Error, Result};

/// A session that cannot exist: [`Session::open`] always fails, so no other method is ever called.
pub struct Session {
    pub label: String,
    pub version: String,
    never: Infallible,
}

impl Session {
    pub fn open(_: &str) -> Result<Session> {
        Err(Error::new("this build of Proofload has no Spark").help(
            "install protoc, and build with `make build FEATURES=spark` \
             or `cargo install --features spark`",
        ))
    }

    pub fn apart(&self) -> Result<Session> {
        match self.never {}
    }

    pub fn is_lost(&self) -> bool {
        match self.never {}
    }

    pub fn set(&self, _: &str, _: &str) -> Result<()> {
        match self.never {}
    }

    pub fn stream(&self, _: &str, _: &mut dyn FnMut(RecordBatch) -> Result<bool>) -> Result<()> {
        match self.never {}
    }

    pub fn view(&self, _: &str, _: Source) -> Result<Option<String>> {
        match self.never {}
    }

    pub fn forget(&self, _: &str, _: Option<String>) -> Result<()> {
        match self.never {}
    }

    pub fn write(&self, _: &str, _: &str, _: &str, _: bool) -> Result<()> {
        match self.never {}
    }
}
