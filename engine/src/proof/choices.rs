//! Tries every way through one move of a run. The move is made again for each, from the same state.

/// The choices of the current try, and how far it has got through them.
#[derive(Default)]
pub struct Choices {
    made: Vec<Choice>,
    position: usize,
    /// How many choices this try shares with the one before.
    repeated: usize,
}

struct Choice {
    chosen: usize,
    among: usize,
}

impl Choices {
    /// A number below `among`, which is at least 1.
    pub fn choose(&mut self, among: usize) -> usize {
        if among == 1 {
            return 0;
        }
        if self.position == self.made.len() {
            self.made.push(Choice { chosen: 0, among });
        }
        self.position += 1;
        self.made[self.position - 1].chosen
    }

    pub fn count(&self) -> usize {
        self.position
    }

    /// Whether an earlier try has come this far in the same way.
    pub fn is_repeating(&self) -> bool {
        self.position < self.repeated
    }

    /// Sets up the next try, and says whether there is one. If not, it is ready for another move.
    pub fn try_next(&mut self) -> bool {
        self.position = 0;
        while self
            .made
            .pop_if(|last| last.chosen + 1 == last.among)
            .is_some()
        {}
        self.repeated = self.made.len();
        let Some(last) = self.made.last_mut() else {
            return false;
        };
        last.chosen += 1;
        true
    }
}
