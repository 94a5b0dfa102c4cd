//! Whom the server of `kittyc ui` lets in. `tests/clients/test_page.py` drives the page itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::project::{DONE, PAUSED, Project, RUN};

struct Server {
    process: Child,
    /// Such as `127.0.0.1:4000`.
    host: String,
    token: String,
}

struct Response {
    status: u16,
    /// The headers and the body.
    text: String,
}

impl Server {
    fn start(project: &Project, command: &str) -> Server {
        let mut process = project
            .command(command)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut address = String::new();
        BufReader::new(process.stdout.take().unwrap())
            .read_line(&mut address)
            .unwrap();
        let parts: Vec<&str> = address.split('/').collect();
        Server {
            process,
            host: parts[2].to_owned(),
            token: parts[3].to_owned(),
        }
    }

    fn send(&self, request_line: &str, headers: &str, body: &str) -> Response {
        let request = format!(
            "{request_line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let mut text = String::new();
        // A server that refuses a request may close the connection before it has read all of it.
        let _ = stream.write_all(request.as_bytes());
        let _ = stream.read_to_string(&mut text);
        let status = text
            .split(' ')
            .nth(1)
            .and_then(|status| status.parse().ok())
            .unwrap_or(0);
        Response { status, text }
    }

    fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &format!("Host: {}", self.host), "")
    }

    fn act(&self, more_headers: &str, action: serde_json::Value) -> Response {
        let headers = format!(
            "Host: {}\r\nContent-Type: application/json{more_headers}",
            self.host
        );
        let body = json!({"mission": "demo", "action": action}).to_string();
        self.send(&format!("POST /{}/api/action", self.token), &headers, &body)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

const SERVE: &str = "exec kittyc ui --no-open";

fn paused() -> Project {
    let audit = "audit_steps:\n  - {id: ok, title: Fine?, depends_on: first, audit: {trigger_mode: manual, enforcement: blocking}}";
    let steps = [
        "id: first, run: echo said",
        "id: work, depends_on: ok, run: '(env; ps -ww -eo args) > seen.tmp; mv seen.tmp seen'",
    ];
    let project = Project::with_steps(&steps, audit);
    project.expect(PAUSED, RUN);
    project
}

fn approve(project: &Project) -> serde_json::Value {
    let asked_at = project.steps()["ok"]["started_at"].take();
    json!({"kind": "answer", "question": "audit:ok", "asked_at": asked_at, "value": "approve", "note": null})
}

#[test]
fn an_answer_to_a_question_that_has_since_been_asked_anew_is_refused() {
    let project = paused();
    let server = Server::start(&project, SERVE);
    let for_the_old_work = approve(&project);
    project.expect(PAUSED, "kittyc resume --rerun first");

    let refused = server.act("", for_the_old_work);

    assert!(
        refused.text.contains("has been asked anew"),
        "{}",
        refused.text
    );
    assert_eq!(project.steps()["ok"]["state"], "waiting");
}

#[test]
fn a_request_needs_the_token_and_the_pages_own_host_and_origin() {
    let project = paused();
    let server = Server::start(&project, SERVE);
    let Server { host, token, .. } = &server;
    let page = format!("GET /{token}/");

    assert!(host.starts_with("127.0.0.1:"));
    let served = server.get(&format!("/{token}/"));
    assert_eq!(served.status, 200);
    assert!(
        served
            .text
            .contains("content-security-policy: default-src 'none'; script-src 'sha256-")
    );
    for path in [
        "/",
        "/api/missions",
        &format!("/{}/", &token[1..]),
        &format!("/x/{token}/"),
    ] {
        assert_eq!(server.get(path).status, 403, "{path}");
    }
    for headers in [
        host.replace("127.0.0.1", "Host: example.com"),
        "Host: 127.0.0.1:1".to_owned(),
        format!("Host: {host}\r\nHost: example.com"),
        format!("Host: {host}\r\nOrigin: http://example.com"),
        format!("Host: {host}\r\nOrigin: null"),
        "Accept: */*".to_owned(),
    ] {
        assert_eq!(server.send(&page, &headers, "").status, 403, "{headers}");
    }
    assert_eq!(
        server
            .act("\r\nOrigin: http://127.0.0.1:1", approve(&project))
            .status,
        403
    );
    assert_eq!(project.steps()["ok"]["state"], "waiting");
    assert_ne!(Server::start(&project, SERVE).token, *token);
}

#[test]
fn no_file_is_served_by_its_path() {
    let project = paused().file("private", "not to be read");
    let server = Server::start(&project, SERVE);
    let transcript = "api/transcript?mission=demo&attempt=1&has_ended=true";

    assert!(
        server
            .get(&format!("/{}/{transcript}&step=first", server.token))
            .text
            .contains("said")
    );
    for path in [
        "private".to_owned(),
        "../private".to_owned(),
        "api/run?mission=../private".to_owned(),
        format!("{transcript}&step=first&output=../../../../../../private"),
        format!(
            "{transcript}&step=first&output={}/private",
            project.root.display()
        ),
        format!("{transcript}&step=../../../..&output=private"),
    ] {
        assert!(
            !server
                .get(&format!("/{}/{path}", server.token))
                .text
                .contains("not to be read"),
            "{path}"
        );
    }
}

#[test]
fn bodies_heads_and_connections_have_limits() {
    let project = paused();
    let server = Server::start(&project, SERVE);
    let long = "x".repeat(65 << 10);

    assert_eq!(
        server
            .act(
                "",
                json!({"kind": "cancel", "reason": long, "skips_cleanups": false})
            )
            .status,
        413
    );
    assert_eq!(
        server
            .act(&format!("\r\nCookie: {long}"), approve(&project))
            .status,
        431
    );
    assert_eq!(project.run_state(), "paused");
    let idle = Vec::from_iter((0..64).map(|_| TcpStream::connect(&server.host).unwrap()));
    assert_eq!(server.get(&format!("/{}/", server.token)).status, 0);
    drop(idle);
    while server.get(&format!("/{}/", server.token)).status != 200 {}
}

#[test]
fn the_browser_gets_an_address_that_works_once_and_a_step_gets_no_token() {
    let project = paused().file("browser", "#!/bin/sh\necho \"$1\" > opened");
    project.expect(DONE, "chmod +x browser");
    let server = Server::start(&project, "BROWSER=./browser exec kittyc ui");
    project.wait_for("opened");
    let opened = project.read("opened");
    let path = opened.trim().split_once(&server.host).unwrap().1;

    assert!(!opened.contains(&server.token));
    assert!(
        server
            .get(path)
            .text
            .contains(&format!("location: /{}/", server.token))
    );
    assert_eq!(server.get(path).status, 403);

    assert_eq!(server.act("", approve(&project)).status, 204);
    assert_eq!(
        server
            .act("", json!({"kind": "resume", "rerun": null, "edit": null}))
            .status,
        204
    );
    project.wait_for("seen");
    assert!(!project.read("seen").contains(&server.token));
}

#[test]
fn a_page_that_a_step_has_started_cannot_approve() {
    let project = paused();
    let server = Server::start(&project, &format!("KITTYC_STEP=build {SERVE}"));

    let refused = server.act("", approve(&project));

    assert_eq!(refused.status, 422);
    assert!(
        refused.text.contains("an agent cannot answer"),
        "{}",
        refused.text
    );
}
