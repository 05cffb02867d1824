//! Where files are: on this machine, or in object storage. Readers of formats need not know which.
//!
//! | what | where |
//! |---|---|
//! | the place of a file or folder | `path` |
//! | one state of a file, and its bytes | `stamp`, `reader` |
//! | a bucket's objects, as they were listed | `bucket`, `object` |
//! | S3, Google Cloud Storage and Azure | `providers` |

mod bucket;
mod errors;
mod object;
mod path;
#[cfg(feature = "lake")]
mod providers;
mod reader;
mod stamp;

pub use errors::{file_error, in_file, path_text};
pub use path::{FilePath, file_identity};
#[cfg(feature = "lake")]
pub use providers::without_secrets;
pub use reader::{RandomReader, SeekableReader};
pub use stamp::{End, Stamp};

use crate::base::{Error, Result};

/// The schemes of object storage.
pub const SCHEMES: [&str; 5] = ["s3", "s3a", "gs", "abfs", "abfss"];

/// Lists what is at `url` in object storage.
///
/// `marks` are names of folders to look for in each folder above it too, as far as that is allowed.
pub fn connect(url: &str, marks: &[&str]) -> Result<FilePath> {
    let (bucket_url, key) = split_url(url)?;
    let bucket = bucket::Bucket::list(open_store(bucket_url)?, bucket_url, key, marks);
    let bucket = bucket.map_err(|error| in_file(url.as_ref(), error))?;
    Ok(FilePath::in_bucket(bucket, key))
}

#[cfg(feature = "lake")]
use providers::open as open_store;

#[cfg(not(feature = "lake"))]
fn open_store(_: &str) -> Result<std::sync::Arc<dyn object::Store>> {
    Err(super::connection::not_built("object storage"))
}

/// Splits `s3://bucket/a/b` into `s3://bucket` and `a/b`. The key is taken as it is written.
fn split_url(url: &str) -> Result<(&str, &str)> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    // Only Azure has an `@`, after the container's name. No message quotes the URL before this test.
    let has_login = bucket.contains(':') || bucket.contains('@') && !scheme.starts_with("abfs");
    if has_login || url.contains('?') {
        let help = "give credentials in the provider's environment variables";
        return Err(
            Error::new("a URL of object storage takes no login and no parameters").help(help),
        );
    }
    if bucket.is_empty() {
        return Err(Error::new("the URL names no bucket").help("write s3://bucket/folder"));
    }
    Ok((&url[..scheme.len() + "://".len() + bucket.len()], key))
}

#[cfg(test)]
mod tests {
    use super::split_url;

    #[test]
    fn a_url_is_a_bucket_and_a_key() {
        assert_eq!(split_url("s3://b/a b/%20").unwrap(), ("s3://b", "a b/%20"));
        assert_eq!(split_url("gs://b").unwrap(), ("gs://b", ""));
        let azure = "abfss://c@a.dfs.core.windows.net";
        assert_eq!(split_url(&format!("{azure}/t/")).unwrap(), (azure, "t/"));
    }

    #[test]
    fn a_url_with_a_secret_is_refused_and_not_quoted() {
        for url in [
            "s3://key:hunter2@b/t",
            "s3://key:hun/ter2@b/t",
            "abfss://c@a/t?sig=hunter2",
        ] {
            assert!(!split_url(url).unwrap_err().to_string().contains("hun"));
        }
    }
}
