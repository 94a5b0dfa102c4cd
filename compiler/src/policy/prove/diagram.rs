//! Sets of inputs, as ordered decision diagrams over ranges of whole numbers. Equal sets are the same node.

use rustc_hash::FxHashMap;

pub type Set = u32;
pub const EMPTY: Set = 0;
pub const ALL: Set = 1;

/// The search has gone past its bound, so nothing is known.
pub struct TooHard;

const MOST_WORK: usize = 600_000;
/// Operations recurse once for each variable.
const MOST_VARIABLES: usize = 1500;

/// Each edge takes the values up to and including its bound.
type Edges = Box<[(i64, Set)]>;

pub struct Diagram {
    ranges: Vec<(i64, i64)>,
    nodes: Vec<(usize, Edges)>,
    interned: FxHashMap<(usize, Edges), Set>,
    combined: FxHashMap<(Operation, Set, Set), Set>,
    work: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    And,
    Or,
    Without,
}

impl Diagram {
    pub fn new() -> Diagram {
        let (ranges, interned, combined) = Default::default();
        Diagram {
            ranges,
            nodes: vec![Default::default(); 2],
            interned,
            combined,
            work: 0,
        }
    }

    pub fn spend(&mut self, amount: usize) -> Result<(), TooHard> {
        self.work += amount;
        if self.work > MOST_WORK || self.ranges.len() > MOST_VARIABLES {
            Err(TooHard)
        } else {
            Ok(())
        }
    }

    pub fn variable(&mut self, least: i64, most: i64) -> usize {
        self.ranges.push((least, most));
        self.ranges.len() - 1
    }

    /// The inputs where the variable is from `least` to `most`.
    pub fn between(&mut self, variable: usize, least: i128, most: i128) -> Set {
        let (floor, ceiling) = self.ranges[variable];
        let least = least.max(floor.into());
        let most = most.min(ceiling.into());
        if least > most {
            return EMPTY;
        }
        let below = (least > floor.into()).then(|| (least as i64 - 1, EMPTY));
        let above = (most < ceiling.into()).then_some((ceiling, EMPTY));
        self.node(
            variable,
            below
                .into_iter()
                .chain([(most as i64, ALL)])
                .chain(above)
                .collect(),
        )
    }

    fn node(&mut self, variable: usize, mut edges: Vec<(i64, Set)>) -> Set {
        edges.dedup_by(|later, earlier| {
            earlier.0 = if later.1 == earlier.1 {
                later.0
            } else {
                earlier.0
            };
            later.1 == earlier.1
        });
        if let [(_, only)] = edges[..] {
            return only;
        }
        let node = (variable, Edges::from(edges));
        *self.interned.entry(node.clone()).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as Set - 1
        })
    }

    pub fn and(&mut self, a: Set, b: Set) -> Result<Set, TooHard> {
        self.combine(Operation::And, a.min(b), a.max(b))
    }

    pub fn or(&mut self, a: Set, b: Set) -> Result<Set, TooHard> {
        self.combine(Operation::Or, a.min(b), a.max(b))
    }

    pub fn without(&mut self, a: Set, b: Set) -> Result<Set, TooHard> {
        self.combine(Operation::Without, a, b)
    }

    /// Later variables stand nearer the root, so a rule about new things is added without going through the old.
    fn combine(&mut self, operation: Operation, a: Set, b: Set) -> Result<Set, TooHard> {
        match (operation, a, b) {
            (Operation::And, EMPTY, _)
            | (Operation::And, _, EMPTY)
            | (Operation::Without, EMPTY, _)
            | (Operation::Without, _, ALL) => return Ok(EMPTY),
            (Operation::Or, ALL, _) | (Operation::Or, _, ALL) => return Ok(ALL),
            (Operation::And, ALL, other)
            | (Operation::Or, EMPTY, other)
            | (Operation::And, other, ALL)
            | (_, other, EMPTY) => return Ok(other),
            _ if a == b => {
                return Ok(if operation == Operation::Without {
                    EMPTY
                } else {
                    a
                });
            }
            _ if let Some(known) = self.combined.get(&(operation, a, b)) => return Ok(*known),
            _ => {}
        }
        let variable_of = |set: Set| (set > ALL).then(|| self.nodes[set as usize].0);
        let variable = variable_of(a).max(variable_of(b)).unwrap_or(0);
        let [left, right] = [a, b].map(|set| -> Edges {
            if variable_of(set) == Some(variable) {
                self.nodes[set as usize].1.clone()
            } else {
                [(self.ranges[variable].1, set)].into()
            }
        });
        self.spend(1 + (left.len() + right.len()) / 8)?;
        let mut edges = Vec::with_capacity(left.len() + right.len());
        let mut i = 0;
        let mut j = 0;
        while let Some((x, y)) = left.get(i).zip(right.get(j)) {
            edges.push((x.0.min(y.0), self.combine(operation, x.1, y.1)?));
            i += usize::from(x.0 <= y.0);
            j += usize::from(y.0 <= x.0);
        }
        let set = self.node(variable, edges);
        self.combined.insert((operation, a, b), set);
        Ok(set)
    }

    /// Values for the variables that matter on one way into the set, each as near to zero as may be.
    pub fn member(
        &self,
        mut set: Set,
        mut choose: impl FnMut(usize) -> usize,
    ) -> FxHashMap<usize, i64> {
        let mut values = FxHashMap::default();
        while set > ALL {
            let (variable, edges) = &self.nodes[set as usize];
            let floors = [self.ranges[*variable].0]
                .into_iter()
                .chain(edges.iter().map(|(bound, _)| bound.saturating_add(1)));
            let open: Vec<_> = floors
                .zip(edges)
                .filter(|(_, (_, next))| *next != EMPTY)
                .collect();
            let (floor, (bound, next)) = open[choose(open.len())];
            values.insert(*variable, 0.clamp(floor, *bound));
            set = *next;
        }
        values
    }
}
