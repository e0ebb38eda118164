//! Connection and TLS settings from a database URL.

use std::{error::Error, net::IpAddr, sync::Arc, time::Duration};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::form_urlencoded;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
const UNACKNOWLEDGED_DATA_TIMEOUT: Duration = Duration::from_secs(30);

type ConfigResult<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Parses a libpq URL. Whenever TLS is used, the certificate and the host name are verified.
pub(crate) fn parse_url(url: &str) -> ConfigResult<(Config, MakeRustlsConnect)> {
    // The driver knows neither `sslrootcert` nor the `verify-*` modes.
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut root_file, mut parameters) = (None, Vec::new());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        match form_urlencoded::parse(parameter.as_bytes()).next() {
            Some((name, path)) if name == "sslrootcert" => root_file = Some(path),
            Some((name, mode))
                if name == "sslmode" && ["verify-ca", "verify-full"].contains(&&*mode) =>
            {
                parameters.push("sslmode=require");
            }
            _ => parameters.push(parameter),
        }
    }
    let mut config: Config = match parameters.join("&") {
        query if query.is_empty() => base.parse()?,
        query => format!("{base}?{query}").parse()?,
    };
    if config.get_ssl_mode() == SslMode::Prefer {
        if root_file.is_some() {
            config.ssl_mode(SslMode::Require);
        } else if config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(is_local) {
            // Debian's server offers a self-signed certificate, which would fail verification.
            config.ssl_mode(SslMode::Disable);
        }
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_application_name().is_none() {
        config.application_name("countersign");
    }
    config.keepalives_idle(KEEPALIVE_INTERVAL).keepalives_interval(KEEPALIVE_INTERVAL);
    config.tcp_user_timeout(UNACKNOWLEDGED_DATA_TIMEOUT);

    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut roots = RootCertStore::empty();
    let builder = match root_file.filter(|path| path != "system") {
        _ if config.get_ssl_mode() == SslMode::Disable => builder.with_root_certificates(roots),
        Some(path) => {
            for certificate in CertificateDer::pem_file_iter(&*path)? {
                roots.add(certificate?)?;
            }
            builder.with_root_certificates(roots)
        }
        None => builder.with_platform_verifier()?,
    };
    Ok((config, MakeRustlsConnect::new(builder.with_no_client_auth())))
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    }
}
