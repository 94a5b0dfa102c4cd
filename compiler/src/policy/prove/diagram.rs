//! Sets of inputs, as ordered decision diagrams over ranges of whole numbers. Equal sets are the same node.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

pub type Set = u32;
pub const EMPTY: Set = 0;
pub const ALL: Set = 1;

/// The search has gone past its bound, so nothing is known.
#[derive(Debug)]
pub struct TooHard;

const MOST_WORK: usize = 600_000;
/// Operations recurse once for each variable.
const MOST_VARIABLES: usize = 1500;

/// Each edge takes the values up to and including its bound.
type Edges = Box<[(i128, Set)]>;

/// For each variable that matters on one way into a set, the least and the most that it may be there.
pub type Model = FxHashMap<usize, (i128, i128)>;

pub struct Diagram {
    ranges: Vec<(i128, i128)>,
    nodes: Vec<(usize, Edges)>,
    interned: FxHashMap<(usize, Edges), Set>,
    combined: FxHashMap<(Operation, Set, Set), Set>,
    pub work: usize,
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

    pub fn variable(&mut self, least: i128, most: i128) -> usize {
        self.ranges.push((least, most));
        self.ranges.len() - 1
    }

    /// The inputs where the variable is from `least` to `most`.
    pub fn between(&mut self, variable: usize, least: i128, most: i128) -> Set {
        let (floor, ceiling) = self.ranges[variable];
        let least = least.max(floor);
        let most = most.min(ceiling);
        if least > most {
            return EMPTY;
        }
        let below = (least > floor).then(|| (least - 1, EMPTY));
        let above = (most < ceiling).then_some((ceiling, EMPTY));
        self.node(
            variable,
            below
                .into_iter()
                .chain([(most, ALL)])
                .chain(above)
                .collect(),
        )
    }

    fn node(&mut self, variable: usize, mut edges: Vec<(i128, Set)>) -> Set {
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

    /// The inputs that are outside `condition` or inside `consequence`.
    pub fn implies(&mut self, condition: Set, consequence: Set) -> Result<Set, TooHard> {
        let exceptions = self.without(condition, consequence)?;
        self.without(ALL, exceptions)
    }

    /// The variables that the set depends on.
    pub fn variables_of(&self, set: Set) -> BTreeSet<usize> {
        let mut variables = BTreeSet::new();
        let mut seen = FxHashSet::default();
        let mut unvisited = vec![set];
        while let Some(set) = unvisited.pop() {
            if set > ALL && seen.insert(set) {
                let (variable, edges) = &self.nodes[set as usize];
                variables.insert(*variable);
                unvisited.extend(edges.iter().map(|(_, next)| *next));
            }
        }
        variables
    }

    /// The inputs that are in the set for some values of these variables.
    pub fn forgetting(&mut self, set: Set, variables: &BTreeSet<usize>) -> Result<Set, TooHard> {
        self.forget(set, variables, &mut FxHashMap::default())
    }

    fn forget(
        &mut self,
        set: Set,
        variables: &BTreeSet<usize>,
        done: &mut FxHashMap<Set, Set>,
    ) -> Result<Set, TooHard> {
        if set <= ALL || variables.is_empty() {
            return Ok(set);
        }
        if let Some(known) = done.get(&set) {
            return Ok(*known);
        }
        let (variable, mut edges) = self.nodes[set as usize].clone();
        for (_, next) in &mut edges {
            *next = self.forget(*next, variables, done)?;
        }
        let mut result = EMPTY;
        if variables.contains(&variable) {
            for (_, next) in edges {
                result = self.or(result, next)?;
            }
        } else {
            result = self.node(variable, edges.into());
        }
        done.insert(set, result);
        Ok(result)
    }

    /// One way into a set that is not empty. `choose` picks among so many edges, of which the first is nearest to zero.
    pub fn model(&self, mut set: Set, mut choose: impl FnMut(usize) -> usize) -> Model {
        let mut model = Model::default();
        while set > ALL {
            let (variable, edges) = &self.nodes[set as usize];
            let mut open = Vec::new();
            let mut floor = self.ranges[*variable].0;
            for (bound, next) in edges {
                if *next != EMPTY {
                    open.push(((floor, *bound), *next));
                }
                floor = bound.saturating_add(1);
            }
            open.sort_by_key(|(range, _)| {
                let nearest = nearest_to_zero(*range);
                (nearest < 0, nearest.unsigned_abs())
            });
            let (range, next) = open[choose(open.len())];
            model.insert(*variable, range);
            set = next;
        }
        model
    }

    /// Whether the set has the input in which each variable is as near to zero as the model allows.
    pub fn contains(&self, mut set: Set, model: &Model) -> bool {
        while set > ALL {
            let (variable, edges) = &self.nodes[set as usize];
            let value = nearest_to_zero(*model.get(variable).unwrap_or(&self.ranges[*variable]));
            let edge = edges.iter().find(|(bound, _)| value <= *bound);
            set = edge.map_or(EMPTY, |(_, next)| *next);
        }
        set == ALL
    }
}

pub fn nearest_to_zero((least, most): (i128, i128)) -> i128 {
    0.clamp(least, most)
}
