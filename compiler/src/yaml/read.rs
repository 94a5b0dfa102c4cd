//! Parses and validates a file, or its front matter, in one call.

use std::sync::Arc;

use super::shape::Shape;
use super::{Dialect, Node, validate, watched};
use crate::{Code, Diagnostic, Source};

/// Parses and validates a whole file, and reports every mistake under one code.
pub fn read(source: &Arc<Source>, shape: Shape, code: Code, out: &mut Vec<Diagnostic>) -> Node {
    read_with(
        |syntax| super::parse(source, 0..source.text().len(), syntax),
        source,
        shape,
        code,
        out,
    )
}

pub fn read_front_matter(
    source: &Arc<Source>,
    shape: Shape,
    code: Code,
    out: &mut Vec<Diagnostic>,
) -> Node {
    let front_matter = read_with(
        |syntax| super::parse::front_matter(source, syntax),
        source,
        shape,
        code,
        out,
    );
    if !super::parse::has_front_matter(source) {
        out.extend(watched::displaced_front_matter(source, shape));
    }
    front_matter
}

fn read_with(
    parse: impl FnOnce(&mut Vec<Diagnostic>) -> Node,
    source: &Arc<Source>,
    shape: Shape,
    code: Code,
    out: &mut Vec<Diagnostic>,
) -> Node {
    let mut syntax = Vec::new();
    let root = parse(&mut syntax);
    out.extend(
        syntax
            .into_iter()
            .map(|diagnostic| diagnostic.recoded(code)),
    );
    validate(source, &root, shape, Dialect::Other(code), out)
}
