//! Listens on 127.0.0.1, and bounds what connections can take.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::{Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use kittyc_compiler::Code;
use kittyc_runtime::{Error, Project, Result};
use tokio::sync::Semaphore;

use super::api;
use super::guard::{self, Guard, READ_TIMEOUT};

/// One more is closed at once.
const MOST_CONNECTIONS: usize = 64;
const HEAD_BYTES: usize = 16 << 10;
/// Each holds a log in memory while it answers.
const MOST_WORKERS: usize = 4;

pub struct Server {
    listener: TcpListener,
    guard: Arc<Guard>,
    project: Project,
}

fn cannot_serve(error: std::io::Error) -> Error {
    Error::new(
        Code::IoFailed,
        format!("cannot serve the page: {error}"),
        "remove the cause, and give the command again",
    )
}

impl Server {
    /// With port 0, the system picks a free one.
    pub fn bind(project: Project, port: u16) -> Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Error::new(
                Code::IoFailed,
                format!("cannot listen on 127.0.0.1:{port}: {error}"),
                "give another `--port`, or leave it out",
            )
        })?;
        let port = listener.local_addr().map_err(cannot_serve)?.port();
        let guard = Arc::new(Guard::new(port).map_err(cannot_serve)?);
        Ok(Server {
            listener,
            guard,
            project,
        })
    }

    pub fn address(&self) -> String {
        self.address_with(&self.guard.token)
    }

    pub fn one_time_address(&self) -> String {
        self.address_with(&self.guard.one_time_token)
    }

    fn address_with(&self, token: &str) -> String {
        format!("http://127.0.0.1:{}/{token}/", self.guard.port)
    }

    /// It returns only if it cannot start.
    pub fn serve(self) -> Result<()> {
        let routes = api::routes(self.project, &self.guard.token).map_err(cannot_serve)?;
        let router = routes.layer(middleware::from_fn_with_state(self.guard, guard::admit));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MOST_WORKERS)
            .build()
            .map_err(cannot_serve)?;
        runtime
            .block_on(accept(self.listener, router))
            .map_err(cannot_serve)
    }
}

async fn accept(listener: TcpListener, router: Router) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let free_connections = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The usual cause is a lack of file descriptors, which passes.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Ok(permit) = free_connections.clone().try_acquire_owned() else {
            continue;
        };
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(READ_TIMEOUT)
            .max_buf_size(HEAD_BYTES)
            .serve_connection(
                TokioIo::new(stream),
                TowerToHyperService::new(router.clone()),
            );
        tokio::spawn(async move {
            // A connection that breaks concerns nobody but its client.
            let _ = connection.await;
            drop(permit);
        });
    }
}
