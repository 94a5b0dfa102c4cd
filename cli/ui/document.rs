//! The one HTML document. Its script and style are inside it, and its content security policy allows only those two.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

const SCRIPT: &str = include_str!("assets/page.js");
const STYLE: &str = include_str!("assets/page.css");

/// `connect_to` is what the script may fetch from, such as `'self'`.
pub fn security_policy(connect_to: &str) -> String {
    let [script, style] = [SCRIPT, STYLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; img-src data:; \
         connect-src {connect_to}; base-uri 'none'; form-action 'none'"
    )
}

/// It fetches its data from the server that sent it.
pub fn live() -> String {
    html("'self'", "")
}

pub fn with_data(data: &serde_json::Value) -> String {
    // Without a `<`, nothing in the data can end its element.
    let json = data.to_string().replace('<', "\\u003c");
    html(
        "'none'",
        &format!(r#"<script type="application/json" id="exported">{json}</script>"#),
    )
}

fn html(connect_to: &str, data: &str) -> String {
    let policy = security_policy(connect_to);
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>kittyc</title>
<style>{STYLE}</style>
</head>
<body>
<noscript>This page needs JavaScript. In a terminal, `kittyc status` shows the same runs.</noscript>
<div id="page"></div>
{data}
<script>{SCRIPT}</script>
</body>
</html>
"#
    )
}
